"""The editing tools. They work on arrays with axes towards right, anterior and superior."""
