"""Everything that talks to AWS. Importing any of it imports boto3, which is slow."""
