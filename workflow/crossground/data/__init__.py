"""Images, boxes, words, and the readers from each raw format to the common tables."""
