package dev.idem.spring.internal.webflux;

import static java.util.concurrent.TimeUnit.SECONDS;
import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.spring.CallerResolver;
import dev.idem.spring.internal.reactor.Monos;
import java.security.Principal;
import java.time.Duration;
import java.util.Optional;
import java.util.concurrent.FutureTask;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.NonBlocking;
import reactor.core.scheduler.Scheduler;
import reactor.core.scheduler.Schedulers;

class ReactiveRequestsTest {
    private static final Duration TIMEOUT = Duration.ofSeconds(10);

    private final ReactiveRequests requests = new ReactiveRequests();
    private final CallerResolver.Request request = new AnonymousRequest();
    private final Scheduler oneThread = Schedulers.newSingle("test");

    @AfterEach
    void removeTheHookAndTheThread() {
        requests.close();
        oneThread.dispose();
    }

    @Test
    void aTaskThatServesNoRequestIsLeftAsItIs() {
        Runnable task = () -> {};

        assertThat(Schedulers.onSchedule(task)).isSameAs(task);
    }

    @Test
    void aTaskScheduledWhileServingARequestTakesTheRequestAlong() throws Exception {
        FutureTask<CallerResolver.Request> seen = new FutureTask<>(requests::current);

        Runnable scheduled = whileServingTheRequest(() -> Schedulers.onSchedule(seen));
        scheduled.run();

        assertThat(scheduled).isNotSameAs(seen);
        assertThat(seen.get()).isSameAs(request);
    }

    @Test
    void aThreadKnowsTheRequestAfterPublishOnAndForgetsItForItsNextTask() {
        assertThat(whileServingTheRequest(requests::current)).isSameAs(request);

        assertThat(Mono.fromSupplier(requests::current).subscribeOn(oneThread).block(TIMEOUT))
                .isNull();
    }

    @Test
    void aTaskOnReactorsParallelSchedulerThatServesNoRequestIsNotHidden() {
        Mono<Boolean> hidden = Mono.fromSupplier(requests::isHidden).subscribeOn(Schedulers.parallel());

        assertThat(hidden.block(TIMEOUT)).isFalse();
    }

    @Test
    void theRequestIsHiddenOnAServersEventLoopWhichMayBeServingAnyone() throws Exception {
        FutureTask<Boolean> hidden = new FutureTask<>(requests::isHidden);

        new EventLoop(hidden).start();

        assertThat(hidden.get(TIMEOUT.toSeconds(), SECONDS)).isTrue();
    }

    @Test
    void closingRemovesTheHookFromReactor() {
        requests.close();

        assertThat(whileServingTheRequest(requests::current)).isNull();
    }

    /** Runs the work as a handler would after {@code publishOn}, in the context that {@link CallerFilter} writes. */
    private <T> T whileServingTheRequest(Supplier<T> work) {
        // Not mapNotNull, which restores thread-locals by itself and so would pass without the hook.
        return Mono.just("body")
                .publishOn(oneThread)
                .map(body -> Optional.ofNullable(work.get()))
                .contextWrite(context -> context.put(Monos.REQUEST, Mono.just(request)))
                .block(TIMEOUT)
                .orElse(null);
    }

    private static final class EventLoop extends Thread implements NonBlocking {
        EventLoop(Runnable task) {
            super(task);
        }
    }

    private static final class AnonymousRequest implements CallerResolver.Request {
        @Override
        public Principal principal() {
            return null;
        }

        @Override
        public String header(String name) {
            return null;
        }

        @Override
        public <T> T unwrap(Class<T> type) {
            return null;
        }
    }
}
