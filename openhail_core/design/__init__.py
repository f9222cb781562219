"""Design studies: the search for the best fleet and chargers that meet the requirements."""
