"""Tables made from a posterior's draws."""
