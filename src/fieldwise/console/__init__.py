"""The options, messages and progress bars that verbs share."""
