"""The saved model: its archive, the checks on opening it, and earlier versions."""
