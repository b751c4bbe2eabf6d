"""Images, regions, proposals and text to vectors. Each role is a folder of exchangeable parts."""
