# A block of steps of any number of pairs, motion and rest alike. It passes between this package's
# nodes and may change with any release; `qtc` has the states for other programs.

uint64 serial           # rises by one from block to block
string revision         # of the model
string settings         # the model's encoder settings, as JSON

# For each run: an unbroken stretch in which two objects are tracked.
uint64[] runs
string[] names          # its pair, track, trajector, landmark and frame
uint8[] endings         # as in QtcState

# For each step.
int64[] owners          # its run
int64[] places          # its index, stamp, episode, and that episode's first and last step so far
float64[] observations
string[] problems       # empty if no step has one
