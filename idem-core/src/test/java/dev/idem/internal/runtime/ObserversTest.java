package dev.idem.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.spi.Observer;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class ObserversTest {

    @Test
    void pastTwoThousandNamesOperationsCountAsOther() {
        List<String> told = new ArrayList<>();
        Observers observers = new Observers(List.of(new Observer() {
            @Override
            public void outcome(String operation, String outcome) {
                told.add(operation);
            }
        }));

        IntStream.rangeClosed(0, 2_000).forEach(i -> observers.outcome("operation " + i, "executed"));
        observers.outcome("operation 0", "executed");

        assertThat(told).endsWith("operation 1999", "other", "operation 0");
    }
}
