"""`vibmon serve`: the web page and its JSON API, in a process of its own."""
