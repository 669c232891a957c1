from action_recognition import msg, srv
from action_recognition.nodes.base import unconnected_outputs


def test_a_subscriber_that_the_arbiter_has_not_met_yet_is_noticed(system):
    topic = f"/{system.namespace}/actions"
    system.start("arbiter")

    def progress():
        return system.call(srv.Progress, "arbiter_node/progress")

    system.wait_for(lambda: not unconnected_outputs(system.node, progress()))
    before = progress()
    system.listen(msg.ActionEvent, "actions")

    system.wait_for(lambda: unconnected_outputs(system.node, before) == [topic])
    system.wait_for(lambda: not unconnected_outputs(system.node, progress()))
