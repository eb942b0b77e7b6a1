package dev.idem.bench;

import dev.idem.internal.Admin;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Measures a turn's time and CPU. Idem answers a caller before the store has confirmed the completion, so a turn lasts until
 * Idem is idle.
 */
public final class Meter {

    /** How many calls a load has made, and in what time. */
    public record Done(long calls, double seconds) {}

    private final Servers servers;
    private final Admin idem;

    Meter(Servers servers, Admin idem) {
        this.servers = servers;
        this.idem = idem;
    }

    /** Returns the turn without its latencies, which only the load knows. */
    public Turn measure(Callable<Done> load) throws Exception {
        // Finding a server's processes takes CPU time, so this JVM's own is read last and then first.
        CpuTime store = CpuTime.ofFamilies(servers.storePids());
        CpuTime proxy = CpuTime.ofFamilies(servers.proxyPids());
        CpuTime application = new CpuTime(() -> Stream.of(ProcessHandle.current()));
        Done done = load.call();
        long end = System.nanoTime();
        awaitIdle();
        double seconds = done.seconds + (System.nanoTime() - end) / 1e9;
        return new Turn(
                done.calls / seconds,
                0,
                0,
                application.microsSinceStart() / done.calls,
                store.microsSinceStart() / done.calls,
                proxy.microsSinceStart() / done.calls);
    }

    void awaitIdle() throws InterruptedException {
        if (!idem.drain(Duration.ofSeconds(30))) {
            throw new IllegalStateException("Idem is still at work 30 seconds after the last call");
        }
    }

    /** The CPU time of some processes, from the moment at which this was made. */
    private static final class CpuTime {
        private final Supplier<Stream<ProcessHandle>> processes;
        private final Map<Long, Long> atStart;

        CpuTime(Supplier<Stream<ProcessHandle>> processes) {
            this.processes = processes;
            this.atStart = processes.get().collect(Collectors.toMap(ProcessHandle::pid, CpuTime::nanosOf));
        }

        /** Includes their children, since PostgreSQL has one for each connection. */
        static CpuTime ofFamilies(List<Long> pids) {
            return new CpuTime(() -> pids.stream()
                    .map(pid -> ProcessHandle.of(pid).orElseThrow())
                    .flatMap(parent -> Stream.concat(Stream.of(parent), parent.children())));
        }

        double microsSinceStart() {
            return processes
                            .get()
                            .mapToLong(
                                    process -> Math.max(0, nanosOf(process) - atStart.getOrDefault(process.pid(), 0L)))
                            .sum()
                    / 1e3;
        }

        private static long nanosOf(ProcessHandle process) {
            return process.info().totalCpuDuration().orElse(Duration.ZERO).toNanos();
        }
    }
}
