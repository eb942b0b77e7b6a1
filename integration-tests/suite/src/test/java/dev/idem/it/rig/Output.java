package dev.idem.it.rig;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Captures standard output, which includes the log, during each test. {@link #toString} returns it. */
public final class Output implements BeforeEachCallback, AfterEachCallback {
    private final ByteArrayOutputStream printed = new ByteArrayOutputStream();
    private final PrintStream original = System.out;

    @Override
    public void beforeEach(ExtensionContext context) {
        System.setOut(new PrintStream(printed, true, UTF_8));
    }

    @Override
    public void afterEach(ExtensionContext context) {
        System.setOut(original);
        original.print(this);
    }

    @Override
    public String toString() {
        return printed.toString(UTF_8);
    }
}
