package dev.idem.bench.app;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;

/** Writes and reads what the hand-written alternatives store. */
record Json(ObjectMapper mapper) {

    String write(Object value) {
        try {
            return mapper.writeValueAsString(value);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    Business.Receipt readReceipt(String text) {
        try {
            return mapper.readValue(text, Business.Receipt.class);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
