"""The paper's side studies: people's ratings, and specificity among captions."""
