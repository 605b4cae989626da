"""What a network records: response, noise, conditioning and injections."""
