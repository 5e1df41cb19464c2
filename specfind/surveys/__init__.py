"""A folder for each survey: its reader, its catalogues, its mocks and its pipeline step."""
