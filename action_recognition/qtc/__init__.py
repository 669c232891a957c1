"""The qualitative trajectory calculus, and the stage that turns a pair's motion into its states."""
