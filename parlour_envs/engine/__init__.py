"""What turns a game into machine code: the referee, the drivers, the compiler and its cache."""
