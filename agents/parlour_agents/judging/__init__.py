"""Judge moves by playing on from them: judged matches, and reviews of single games."""
