package dev.idem.it.kotlin

import dev.idem.Attempt
import dev.idem.HeldLock
import dev.idem.IdemException
import dev.idem.LockLostException
import dev.idem.spring.DistributedLock
import dev.idem.spring.Idempotent
import dev.idem.test.Race
import java.io.IOException
import java.time.Duration
import java.util.Optional
import java.util.concurrent.CompletableFuture
import kotlinx.coroutines.CoroutineName
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.NonCancellable
import kotlinx.coroutines.TimeoutCancellationException
import kotlinx.coroutines.async
import kotlinx.coroutines.awaitCancellation
import kotlinx.coroutines.cancelAndJoin
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.currentCoroutineContext
import kotlinx.coroutines.delay
import kotlinx.coroutines.launch
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import kotlinx.coroutines.withTimeout
import org.assertj.core.api.Assertions.assertThat
import org.awaitility.Awaitility.await
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.api.assertThrows
import org.springframework.jdbc.core.JdbcTemplate
import org.springframework.r2dbc.core.DatabaseClient
import org.springframework.r2dbc.core.await
import org.springframework.stereotype.Service
import org.springframework.transaction.annotation.Transactional
import reactor.core.publisher.Mono

@Timeout(120)
class ServiceTest {
    private val payments = Apps.webFlux.getBean(Payments::class.java)
    private val stock = Apps.webFlux.getBean(Stock::class.java)
    private val ledger = Apps.webFlux.getBean(Ledger::class.java)
    private val id = unique()
    private val trace = Trace.of(id)

    @Test
    fun racingCallsFromDifferentCoroutinesHaveOneEffect() {
        assertThat(Race.of(16) { asAlice { payments.suspending(id) } }).containsOnly(1)
        assertThat(trace.events).hasSize(1)
    }

    @Test
    fun theContinuationIsNoPartOfTheContentOrTheName() {
        asAlice { payments.byArguments(id, 5) }

        val refusal =
            assertThrows<IdemException.Duplicate> {
                asAlice { withContext(CoroutineName("other")) { payments.byArguments(id, 5) } }
            }
        assertThat(refusal.message).contains("byArguments(String,int)")
        asAlice { payments.byArguments(id, 6) }
        assertThat(trace.events).containsExactly("5", "6")
    }

    @Test
    fun aDefaultArgumentCountsAsItsValue() {
        assertThat(asAlice { payments.withDefault(id) }).isEqualTo("EUR")
        assertThat(asAlice { payments.withDefault(id, "EUR") }).isEqualTo("EUR")
        assertThrows<IdemException.KeyReused> { asAlice { payments.withDefault(id, "USD") } }
        assertThat(trace.events).hasSize(1)
    }

    @Test
    fun springsProxyPutsTheDefaultInThePlaceOfNullAsTheManualWarns() {
        assertThat(asAlice { payments.withDefault(id, null) }).isEqualTo("EUR")
    }

    @Test
    fun theFunctionHasItsCallersContextAndDispatcher() {
        val thread = Thread.currentThread()

        val seen = asAlice {
            withContext(CoroutineName("checkout")) {
                payments.around(id) {
                    "${currentCoroutineContext()[CoroutineName]?.name} ${Thread.currentThread() == thread}"
                }
            }
        }
        assertThat(seen).isEqualTo("checkout true")
    }

    @Test
    fun exceptionsArriveAsTheyWereThrown() {
        assertThat(assertThrows<IOException> { asAlice { payments.around(id) { throw IOException("no route") } } })
            .hasMessage("no route")
        assertThrows<TimeoutCancellationException> {
            asAlice { payments.around(unique()) { withTimeout(1) { awaitCancellation() } } }
        }
        assertThrows<IdemException.OutcomeUnknown> { asAlice { payments.around(id) { trace.add("again") } } }
    }

    @Test
    fun theAttemptAndTheLockFollowTheCoroutineAndStayOnNoThread() {
        suspend fun <T> everywhere(read: () -> T) = coroutineScope {
            setOf(
                read(),
                delay(1).run { read() },
                withContext(Dispatchers.IO) { read() },
                async(Dispatchers.Default) { read() }.await(),
            )
        }

        asAlice {
            payments.around(id) {
                stock.locked(id) {
                    assertThat(everywhere { Attempt.current().derivedKey("charge") }).hasSize(1)
                    assertThat(everywhere { HeldLock.current().fencingNumber() }).hasSize(1)
                }
                assertThrows<IllegalStateException> { HeldLock.current() }
                "done"
            }
            assertThat(everywhere { runCatching { Attempt.current() }.isFailure }).containsOnly(true)
        }
    }

    @Test
    fun callsFurtherInInheritTheTenantOfTheAnnotation() {
        val results =
            listOf("north", "south", "north").map { tenant ->
                runBlocking {
                    payments.inTenant(unique(), tenant) { withContext(Dispatchers.IO) { payments.blocking(id) } }
                }
            }

        assertThat(results).containsExactly(1, 2, 1)
    }

    @Test
    fun aCancelledCallRunsToItsEndAndItsRetryGetsTheResult() {
        trace.hold()
        asAlice {
            val first = launch { payments.suspending(id) }
            trace.reached.await()
            first.cancelAndJoin()
            val retry = async { payments.suspending(id) }
            trace.letGo()

            assertThat(retry.await()).isEqualTo(1)
        }
        assertThat(trace.events).hasSize(1)
    }

    @Test
    fun aCancelledCallKeepsItsLockUntilItsWorkHasEnded() {
        trace.hold()
        asAlice {
            val first = launch { stock.locked(id) { trace.pass() } }
            trace.reached.await()
            first.cancelAndJoin()
        }

        assertLockedUntilLetGo()
    }

    @Test
    fun aLockIsKeptForAGuardedCallInsideItThatItsHolderHasGivenUpOn() {
        trace.hold()
        asAlice {
            stock.locked(id) {
                coroutineScope {
                    val inner = launch { payments.suspending(id) }
                    trace.reached.await()
                    inner.cancelAndJoin()
                }
            }
        }

        assertLockedUntilLetGo()
    }

    @Test
    fun noCallInsideASuspendFunctionReEntersItsLock() {
        asAlice {
            stock.locked(id) {
                assertThrows<IdemException.Locked> { stock.blocking(id) }
                assertThat(runCatching { stock.locked(id) {} }.exceptionOrNull())
                    .isInstanceOf(IdemException.Locked::class.java)
            }
        }
    }

    @Test
    fun aRollbackOfItsReactiveTransactionFreesTheKey() {
        assertThrows<IllegalStateException> { asAlice { ledger.book(id) { error("declined") } } }
        assertThat(ledger.count(id)).isZero()

        repeat(2) { asAlice { ledger.book(id) { Attempt.current() } } }
        assertThat(ledger.count(id)).isEqualTo(1)
    }

    @Test
    fun aCallThatIsCancelledWithItsCallersTransactionKeepsItsKeyAndLockUntilItHasStopped() {
        trace.hold()
        asAlice {
            val first = launch {
                ledger.inReactiveTransaction {
                    stock.locked(id) { payments.impatient(id) { withContext(NonCancellable) { trace.pass() } } }
                }
            }
            trace.reached.await()
            first.cancelAndJoin()
        }

        await().during(Duration.ofMillis(300)).atMost(Duration.ofSeconds(30)).untilAsserted {
            assertThrows<IdemException.InProgress> { asAlice { payments.impatient(id) {} } }
        }
        assertLockedUntilLetGo()
    }

    @Test
    fun aCallInsideABlockingTransactionIsRefusedBeforeItRuns() {
        val refusal =
            assertThrows<IllegalStateException> { ledger.inBlockingTransaction { asAlice { payments.suspending(id) } } }

        assertThat(refusal).hasMessageContaining("inside a blocking transaction")
        assertThat(trace.events).isEmpty()
    }

    @Test
    fun aBlockingCallerSeesTheCommitInsideALockedSuspendFunction() {
        fun call() = asAlice {
            payments.onlyTransactions(id) {
                runBlocking { stock.locked(id) { ledger.inBlockingTransaction { ledger.insert(id) } } }
                error("after the commit")
            }
        }

        assertThrows<IllegalStateException> { call() }
        assertThrows<IdemException.OutcomeUnknown> { call() }
        assertThat(ledger.count(id)).isEqualTo(1)
    }

    @Test
    fun aLostLockStopsTheCommitOfABlockingTransactionInside() {
        assertThrows<LockLostException> {
            asAlice {
                stock.locked(id) {
                    Apps.redis.cli("FLUSHALL")
                    withContext(Dispatchers.IO) { ledger.inBlockingTransaction { ledger.insert(id) } }
                }
            }
        }

        assertThat(ledger.count(id)).isZero()
    }

    @Test
    fun aRecoverFunctionMayBlockOrSuspend() {
        assertThrows<IOException> { asAlice { payments.recoveredByBlocking(id) } }
        assertThrows<IOException> { asAlice { payments.recoveredBySuspending(OrderNo(id)) } }

        assertThat(asAlice { payments.recoveredByBlocking(id) }).isEqualTo("found $id")
        assertThat(asAlice { payments.recoveredBySuspending(OrderNo(id)) }).isEqualTo(trace.events.single())
    }

    private fun assertLockedUntilLetGo() {
        assertThrows<IdemException.Locked> { asAlice { stock.locked(id) {} } }
        trace.letGo()
        await().atMost(Duration.ofSeconds(30)).ignoreExceptions().untilAsserted { asAlice { stock.locked(id) {} } }
    }
}

@Service
class Payments {
    @Idempotent(key = "#id") fun blocking(id: String): Int = Trace.of(id).add("paid")

    @Idempotent(key = "#id") fun mono(id: String): Mono<Int> = Mono.fromCallable { Trace.of(id).add("paid") }

    @Idempotent(key = "#id")
    fun stage(id: String): CompletableFuture<Int> = CompletableFuture.completedFuture(Trace.of(id).add("paid"))

    @Idempotent(key = "#id")
    suspend fun suspending(id: String): Int {
        Trace.of(id).pass()
        delay(1)
        return Trace.of(id).add("paid")
    }

    @Idempotent(from = Idempotent.From.HEADER) suspend fun keyed(id: String) = delay(1).run { Trace.of(id).add("paid") }

    @Idempotent(from = Idempotent.From.HEADER) fun keyedBlocking(id: String) = Trace.of(id).add("paid")

    @Idempotent(from = Idempotent.From.TOKEN) suspend fun withToken(id: String) = Trace.of(id).add("paid")

    @Idempotent(from = Idempotent.From.ARGUMENTS, ttl = "5m")
    suspend fun byArguments(id: String, cents: Int) {
        Trace.of(id).add("$cents")
    }

    @Idempotent(key = "#id")
    suspend fun withDefault(id: String, currency: String? = "EUR") = currency.also { Trace.of(id).add("$it") }

    @Idempotent(key = "#id", ignore = ["work"])
    suspend fun around(id: String, work: suspend () -> Any): Any = delay(1).run { work() }

    @Idempotent(key = "#id", ignore = ["work"], waitFor = "0s")
    suspend fun impatient(id: String, work: suspend () -> Unit) = work()

    @Idempotent(key = "#id", tenant = "#tenant", ignore = ["work"])
    suspend fun inTenant(id: String, tenant: String, work: suspend () -> Int) = work()

    @Idempotent(key = "#id", ignore = ["work"], effects = Idempotent.Effects.TRANSACTIONS)
    fun onlyTransactions(id: String, work: () -> Unit) = work()

    @Idempotent(key = "#id", recover = "look")
    suspend fun recoveredByBlocking(id: String): String = throw IOException("timeout")

    fun look(id: String): Optional<String> = Optional.of("found $id")

    @Idempotent(key = "#no", recover = "ask")
    suspend fun recoveredBySuspending(no: OrderNo): String {
        Trace.of(no.value).add(Attempt.current().derivedKey("charge"))
        throw IOException("timeout")
    }

    suspend fun ask(no: OrderNo): Optional<String> {
        delay(1)
        return Optional.of(Attempt.current().derivedKey("charge")).filter { it in Trace.of(no.value).events }
    }
}

@Service
class Stock {
    @DistributedLock(name = "stock", key = "#id") suspend fun locked(id: String, work: suspend () -> Unit) = work()

    @DistributedLock(name = "stock", key = "#id") fun blocking(id: String) = id
}

@Service
class Ledger(private val database: DatabaseClient, private val jdbc: JdbcTemplate) {
    @Idempotent(key = "#id", ignore = ["then"])
    @Transactional
    suspend fun book(id: String, then: () -> Unit) {
        delay(1)
        database.sql("insert into entries values (:id)").bind("id", id).await()
        then()
    }

    @Transactional suspend fun inReactiveTransaction(work: suspend () -> Unit) = work()

    @Transactional("blockingManager") fun inBlockingTransaction(work: () -> Unit) = work()

    fun insert(id: String) = jdbc.update("insert into entries values (?)", id)

    fun count(id: String): Int = jdbc.queryForList("select id from entries where id = ?", id).size
}
