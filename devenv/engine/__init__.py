"""Steps, their runner, the ledger and waiting. Nothing here knows of Metal3."""
