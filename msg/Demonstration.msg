# A stored demonstration, thinned for drawing.

uint64 number
string label
string subject
float64 duration                 # seconds
geometry_msgs/Point[] trajector  # within the model's plane, seen from above it; z is 0
geometry_msgs/Point[] landmark
