package dev.idem.it.rig;

import dev.idem.servers.Machine;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;

/** What a guarded method does in one test. A request names its scene, which counts how often it is played. */
public final class Scene {

    private static final Map<String, Scene> ALL = new ConcurrentHashMap<>();

    /** The method's behaviour. Runs count from 1. */
    public interface Act {
        void play(int run) throws Exception;
    }

    private final String id = UUID.randomUUID().toString();
    private final AtomicInteger runs = new AtomicInteger();
    private final CountDownLatch entered = new CountDownLatch(1);
    private final CountDownLatch gate = new CountDownLatch(1);
    private final boolean held;
    private final Act act;

    private Scene(boolean held, Act act) {
        this.held = held;
        this.act = act;
        ALL.put(id, this);
    }

    public static Scene plain() {
        return of(run -> {});
    }

    public static Scene of(Act act) {
        return new Scene(false, act);
    }

    /** Its first run stops until it is let go, and then plays the act. */
    public static Scene held(Act act) {
        return new Scene(true, act);
    }

    public static Act failingOnce(Exception failure) {
        return run -> {
            if (run == 1) {
                throw failure;
            }
        };
    }

    /** Returns the number of this run. */
    public static int play(String id) throws Exception {
        Scene scene = ALL.get(id);
        if (scene == null) {
            // A forked instance has no scenes.
            return 1;
        }
        int run = scene.runs.incrementAndGet();
        scene.entered.countDown();
        if (scene.held && run == 1 && !scene.gate.await(60, TimeUnit.SECONDS)) {
            throw new TimeoutException();
        }
        scene.act.play(run);
        return run;
    }

    public String id() {
        return id;
    }

    public int runs() {
        return runs.get();
    }

    public void awaitEntered() {
        Machine.until("the first run", () -> entered.getCount() == 0);
    }

    public void letGo() {
        gate.countDown();
    }
}
