package dev.idem.redis.internal;

import dev.idem.internal.support.Futures;
import io.netty.util.concurrent.EventExecutor;
import io.netty.util.internal.ThreadExecutorMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * The event loop on which a Lettuce connection writes. Lettuce has no method that gives it, so this takes the one on which the
 * latest reply came. While there is none, as before the first reply or after a restart of the factory, a task runs on the
 * thread that hands it in.
 */
final class LettuceEventLoop implements CommandBatcher.SendingThread {
    private volatile @Nullable EventExecutor known;

    /** The command must not have been dispatched yet, or the callback might run on this thread. */
    void learnFrom(CompletableFuture<?> command) {
        CompletableFuture<?> unused = command.thenRun(() -> known = ThreadExecutorMap.currentExecutor());
    }

    @Override
    public void execute(Runnable task) {
        EventExecutor loop = known;
        if (loop == null) {
            task.run();
        } else {
            Futures.orElse(loop, Runnable::run).execute(task);
        }
    }

    @Override
    public boolean isCurrentEventLoop() {
        EventExecutor loop = known;
        return loop != null && loop.inEventLoop();
    }
}
