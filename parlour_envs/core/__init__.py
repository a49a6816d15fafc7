"""What every game is made from: records, card operations, layouts and the compiled drivers."""
