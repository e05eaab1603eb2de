//! The extension, tested as its users meet it: through real servers and connections.
