# What one recognizer believes at each step of a block. It passes between this package's nodes
# and may change with any release; `hypotheses/NAME` has the same for other programs.

uint64 serial            # of the block
string recognizer
string[] labels          # empty if the recognizer abstains
float64[] probabilities  # steps x (now, a moment ago, ended then) x ("no action", labels)
