# The client library and the idem command.
