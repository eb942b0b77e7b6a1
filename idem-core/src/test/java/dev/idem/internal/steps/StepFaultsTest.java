package dev.idem.internal.steps;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.TestEngine;
import dev.idem.UnfinishedOperation;
import dev.idem.rig.ManualClock;
import dev.idem.store.MemoryStore;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Size;

/** Runs any sequence of remote steps through any sequence of faults, with an operator who knows the truth. */
class StepFaultsTest {

    enum Receiver {
        HONOURS_KEYS,
        CAN_BE_ASKED,
        DOES_NEITHER
    }

    enum Fault {
        NONE,
        REQUEST_LOST,
        ANSWER_LOST,
        CRASH_BEFORE,
        CRASH_DURING,
        CRASH_AFTER
    }

    @Property(seed = "17", tries = 300)
    void eachStepHasItsEffectOnceAndInOrder(
            @ForAll @Size(min = 1, max = 4) List<Receiver> receivers, @ForAll @Size(max = 10) List<Fault> faults) {
        ManualClock clock = new ManualClock();
        TestEngine rig = new TestEngine(Idem.builder("test", new MemoryStore(1 << 20, clock)), clock);
        World world = new World(receivers, faults.iterator());
        rig.engine.steps().crashWhere(world::crashesAt);
        try (Idem idem = rig.idem) {
            String result = null;
            for (int calls = 0; result == null && calls <= 2 * faults.size(); calls++) {
                try {
                    result = idem.guard("pay", "key").effectsInSteps().call(String.class, world::run);
                } catch (IdemException.OutcomeUnknown doubt) {
                    UnfinishedOperation operation = idem.backlog().operations(1).get(0);
                    String step = operation.openStep().orElseThrow();
                    assertThat(receivers.get(Integer.parseInt(step))).isEqualTo(Receiver.DOES_NEITHER);
                    assertThat(
                                    world.effects.contains(step)
                                            ? operation.settleStep(String.class, step)
                                            : operation.settleStepAsNotDone())
                            .isTrue();
                } catch (IOException | CrashPoint.Crash failure) {
                    assertThat(world.effects).doesNotHaveDuplicates();
                }
            }

            assertThat(result)
                    .isEqualTo("0123".substring(0, receivers.size()))
                    .isEqualTo(String.join("", world.effects));
            assertThat(idem.backlog().operations(1)).isEmpty();
        }
    }

    private static final class World {
        final List<String> effects = new ArrayList<>();
        private final Map<String, String> byKey = new HashMap<>();
        private final List<Receiver> receivers;
        private final Iterator<Fault> faults;
        private Fault fault = Fault.NONE;

        World(List<Receiver> receivers, Iterator<Fault> faults) {
            this.receivers = receivers;
            this.faults = faults;
        }

        boolean crashesAt(CrashPoint point) {
            if (point.moment() == CrashPoint.Moment.BEFORE) {
                fault = faults.hasNext() ? faults.next() : Fault.NONE;
            }
            return fault.name().equals("CRASH_" + point.moment());
        }

        String run() throws IOException {
            Steps steps = Steps.current();
            StringBuilder results = new StringBuilder();
            for (Receiver receiver : receivers) {
                String name = String.valueOf(results.length());
                results.append(
                        switch (receiver) {
                            case HONOURS_KEYS ->
                                steps.remote(
                                        name,
                                        String.class,
                                        key -> byKey.containsKey(key) ? byKey.get(key) : send(name, key));
                            case CAN_BE_ASKED ->
                                steps.remote(
                                        name,
                                        String.class,
                                        key -> send(name, key),
                                        key -> Optional.ofNullable(byKey.get(key)));
                            case DOES_NEITHER -> steps.once(name, String.class, () -> send(name, ""));
                        });
            }
            return results.toString();
        }

        private String send(String name, String key) throws IOException {
            if (fault != Fault.REQUEST_LOST) {
                effects.add(name);
                byKey.put(key, name);
            }
            if (fault == Fault.REQUEST_LOST || fault == Fault.ANSWER_LOST) {
                throw new IOException("No answer");
            }
            return name;
        }
    }
}
