# What one recognizer, or the arbiter, believes is being done at one step.

std_msgs/Header header   # the stamp of the step
string pair
string track
uint64 episode
uint32 step
string revision

string recognizer        # "hmm", "lstm", "sa_pomdp", or "arbiter" for the fusion
string label             # `best`, or "unknown"
string best              # the likeliest known label
float64 confidence       # the probability that the action is `best`; the arbiter's is calibrated
uint32 start_step        # at which that action began

string[] labels          # empty if the recognizer abstains
float64[] probabilities  # of each label, given that the action is one of them

# For the arbiter: natural-log scores for each start x (unfinished, finished) x label.
uint32[] starts
float64[] evidence
