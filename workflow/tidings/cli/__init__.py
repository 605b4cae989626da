"""The `tidings` command. Each command imports what it needs when it runs, so none pays for another."""
