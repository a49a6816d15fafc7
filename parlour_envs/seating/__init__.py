"""Who sits in which seat, and the runners that ask the seated agents for their moves."""
