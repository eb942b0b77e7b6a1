package dev.idem.it.kotlin

import dev.idem.spring.DistributedLock
import dev.idem.spring.Idempotent
import io.micrometer.observation.Observation
import io.micrometer.observation.ObservationHandler
import io.micrometer.observation.ObservationRegistry
import java.time.Duration
import java.util.concurrent.CopyOnWriteArrayList
import kotlinx.coroutines.delay
import org.assertj.core.api.Assertions.assertThat
import org.awaitility.Awaitility.await
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.springframework.context.annotation.Bean
import org.springframework.core.annotation.Order
import org.springframework.scheduling.annotation.EnableScheduling
import org.springframework.scheduling.annotation.Scheduled
import org.springframework.scheduling.annotation.SchedulingConfigurer
import org.springframework.scheduling.concurrent.ThreadPoolTaskScheduler
import org.springframework.scheduling.config.ScheduledTaskRegistrar
import org.springframework.stereotype.Service

/** Two jobs with one name stand for one job on two instances. */
@Timeout(120)
class JobTest {
    @Test fun suspendJobsShareATickAndTheOtherSkipsItQuietly() = assertOneRunsAndOneSkips(GuardedJobs::class.java)

    @Test fun aSuspendJobSkipsQuietlyWhenItsLockIsBusy() = assertOneRunsAndOneSkips(LockedJobs::class.java)

    private fun assertOneRunsAndOneSkips(jobs: Class<*>) {
        val trace = Trace.of(jobs.name).hold()
        start(Runs::class.java, jobs).use {
            val ends = it.getBean(Runs::class.java).ends
            try {
                await().atMost(Duration.ofSeconds(60)).until { ends.isNotEmpty() }
            } finally {
                trace.letGo()
            }
            await().atMost(Duration.ofSeconds(60)).until { ends.size == 2 }

            assertThat(ends).containsOnly("ended")
            assertThat(trace.events).containsExactly("ran")
        }
    }

    /** Notes how each run ends, since Spring only logs the failure of a suspend job. */
    @EnableScheduling
    @Order(0)
    class Runs : SchedulingConfigurer, ObservationHandler<Observation.Context> {
        val ends = CopyOnWriteArrayList<String>()

        @Bean fun taskScheduler() = ThreadPoolTaskScheduler().apply { poolSize = 2 }

        override fun configureTasks(tasks: ScheduledTaskRegistrar) =
            tasks.setObservationRegistry(
                ObservationRegistry.create().also { it.observationConfig().observationHandler(this) }
            )

        override fun supportsContext(context: Observation.Context) = true

        override fun onStop(context: Observation.Context) {
            ends.add(context.error?.toString() ?: "ended")
        }
    }

    @Service
    class GuardedJobs {
        @Idempotent(name = "report") @Scheduled(fixedDelay = HOUR) suspend fun here() = work(javaClass.name)

        @Idempotent(name = "report") @Scheduled(fixedDelay = HOUR) suspend fun there() = work(javaClass.name)
    }

    @Service
    class LockedJobs {
        @DistributedLock(name = "report", key = "'all'")
        @Scheduled(fixedRate = HOUR)
        suspend fun here() = work(javaClass.name)

        @DistributedLock(name = "report", key = "'all'")
        @Scheduled(fixedRate = HOUR)
        suspend fun there() = work(javaClass.name)
    }
}

private const val HOUR = 3_600_000L

private suspend fun work(id: String) {
    delay(1)
    Trace.of(id).add("ran")
    Trace.of(id).pass()
}
