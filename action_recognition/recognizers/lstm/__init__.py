"""The long-term memory: recurrent networks, trained in torch and stepped in NumPy."""
