# A mobile robot, and the people that a ROS4HRI tracker sees around it.

/**/qtc_node:
  ros__parameters:
    trajector: tf:body_*
    landmark: tf:base_link
