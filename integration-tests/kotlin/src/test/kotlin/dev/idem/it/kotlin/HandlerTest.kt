package dev.idem.it.kotlin

import dev.idem.Attempt
import dev.idem.servers.Http
import dev.idem.spring.DistributedLock
import dev.idem.spring.Idempotent
import dev.idem.test.Race
import io.micrometer.context.ContextRegistry
import jakarta.servlet.http.HttpServletRequest
import java.time.Duration
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.async
import kotlinx.coroutines.coroutineScope
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.flow
import kotlinx.coroutines.reactor.awaitSingle
import kotlinx.coroutines.runBlocking
import kotlinx.coroutines.withContext
import org.assertj.core.api.Assertions.assertThat
import org.awaitility.Awaitility.await
import org.junit.jupiter.api.AfterEach
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.CsvSource
import org.junit.jupiter.params.provider.ValueSource
import org.springframework.context.ConfigurableApplicationContext
import org.springframework.context.annotation.Bean
import org.springframework.context.annotation.Configuration
import org.springframework.core.SpringVersion
import org.springframework.graphql.data.method.annotation.Argument
import org.springframework.graphql.data.method.annotation.MutationMapping
import org.springframework.http.HttpStatus
import org.springframework.http.ResponseEntity
import org.springframework.stereotype.Component
import org.springframework.stereotype.Controller
import org.springframework.web.bind.annotation.PathVariable
import org.springframework.web.bind.annotation.PostMapping
import org.springframework.web.bind.annotation.RequestBody
import org.springframework.web.bind.annotation.RequestParam
import org.springframework.web.bind.annotation.ResponseStatus
import org.springframework.web.bind.annotation.RestController
import org.springframework.web.reactive.function.server.ServerRequest
import org.springframework.web.reactive.function.server.ServerResponse
import org.springframework.web.reactive.function.server.awaitBody
import org.springframework.web.reactive.function.server.bodyValueAndAwait
import org.springframework.web.reactive.function.server.coRouter
import org.springframework.web.server.ResponseStatusException
import org.springframework.web.server.WebFilter
import reactor.core.publisher.Hooks
import reactor.core.publisher.Mono

@Timeout(120)
abstract class HandlerTest(private val app: ConfigurableApplicationContext) {
    protected val id = unique()

    protected fun post(path: String): Http =
        Http.post(app.environment.getRequiredProperty("local.server.port").toInt(), path)
            .user("alice")
            .header("Tenant-Id", "north")

    private fun order() = post("/orders").key(id).json("{'orderNo':'$id','cents':5}")

    @Test
    fun racingRequestsHaveOneEffectAndOneResponse() {
        val replies = Race.of(16) { order().send() }

        assertThat(replies.map { it.outcome() }).containsOnlyOnce("201").containsOnly("201", "201 replayed")
        assertThat(replies.map { it.body() }.distinct()).hasSize(1)
        assertThat(Trace.of(id).events).hasSize(1)
    }

    @Test
    fun aClientThatHangsUpGetsTheResponseOnItsRetry() {
        val trace = Trace.of(id).hold()
        val lost = order().start()
        runBlocking { trace.reached.await() }
        lost.cancel(true)
        val retry = order().start()
        trace.letGo()

        assertThat(retry.join().outcome()).isEqualTo("201 replayed")
        assertThat(trace.events).hasSize(1)
    }

    @Test
    fun otherContentIsRefusedAndAnotherCallerHasAKeyOfTheirOwn() {
        val first = order().send()

        assertThat(order().json("{'orderNo':'$id','cents':6}").send().outcome()).isEqualTo("422 key-reused")
        assertThat(post("/orders").json("{'orderNo':'$id','cents':5}").send().outcome()).isEqualTo("400 key-missing")
        val bobs = order().user("bob").send()
        assertThat(bobs.outcome()).isEqualTo("201")
        assertThat(bobs.field("chargeKey")).isNotEmpty().isNotEqualTo(first.field("chargeKey"))
    }

    @Test
    fun nothingRunsWhileTheStoreIsDown() {
        Apps.link.down(true)
        try {
            assertThat(order().send().outcome()).isEqualTo("503 store-unavailable")
            assertThat(Trace.of(id).events).isEmpty()
        } finally {
            Apps.link.down(false)
            listOf(Apps.mvc, Apps.webFlux).forEach { each ->
                val port = each.environment.getRequiredProperty("local.server.port").toInt()
                await().atMost(Duration.ofSeconds(60)).until {
                    post("/guarded/nothing?id=${unique()}").at(port).key(unique()).send().status() == 200
                }
            }
        }
    }

    @ParameterizedTest
    @CsvSource("entity,202", "nothing,200", "unit,204", "number,200", "missing,404", "default,200")
    fun aFirstRequestIsAnsweredAsWithoutTheAnnotationAndThenReplayed(kind: String, status: Int) {
        val plain = post("/plain/$kind?id=plain-$id").send()
        val request = post("/guarded/$kind?id=$id").key(id)
        val first = request.send()
        val repeat = request.send()

        assertThat(listOf(plain, first, repeat).map { it.status() }).containsOnly(status)
        assertThat(listOf(first, repeat).map { it.header("Location") }).containsOnly(plain.header("Location"))
        if (status < 400) {
            assertThat(listOf(first, repeat).map { it.body() }).containsOnly(plain.body())
        }
        assertThat(repeat.replayed()).isTrue()
        assertThat(Trace.of(id).events).isNotEmpty().isEqualTo(Trace.of("plain-$id").events)
    }

    @Test
    fun anUnguardedHandlerStillRendersTheValueInsideAValueClass() {
        // WebFlux goes by the declared type, and writes JSON.
        assertThat(post("/plain/number?id=$id").send().body()).isIn("A-1", "\"A-1\"")
    }

    @Test
    fun aRequestWithoutItsOptionalKeyRunsEachTime() {
        val request = post("/optional?id=$id")

        assertThat(listOf(request, request, request.key(id), request.key(id)).map { it.send().body() })
            .containsExactly("1", "2", "3", "3")
    }

    @Test
    fun aLockedHandlerHoldsItsLockWhileItIsSuspended() {
        val trace = Trace.of(id).hold()
        val first = post("/locked?id=$id").start()
        runBlocking { trace.reached.await() }

        assertThat(post("/locked?id=$id").send().outcome()).isEqualTo("409 locked")
        trace.letGo()
        assertThat(first.join().outcome()).isEqualTo("200")
        assertThat(post("/locked?id=$id").send().outcome()).isEqualTo("200")
    }

    @ParameterizedTest
    @ValueSource(
        strings =
            [
                "/after/delay/blocking",
                "/after/delay/suspending",
                "/after/delay/mono",
                "/after/io/blocking",
                "/after/io/suspending",
                "/after/async/blocking",
                "/after/reactor/suspending",
                "/after/reactor/mono",
                "/after/reactor/stage",
                "/after/delay/nested",
                "/guarded-after",
            ]
    )
    fun aServiceKnowsItsCallerAndTenantAfterASuspension(path: String) = assertCallersAreToldApart(path)

    protected fun assertCallersAreToldApart(path: String) {
        fun send(user: String, tenant: String) =
            post("$path?id=$id").key(unique()).user(user).header("Tenant-Id", tenant).send()

        assertThat(send("alice", "north").body()).isEqualTo("1")
        assertThat(send("alice", "south").body()).isEqualTo("2")
        assertThat(send("alice", "north").body()).isEqualTo("1")
        assertThat(send("bob", "north").outcome()).isEqualTo("409 duplicate")
    }

    @ParameterizedTest
    @ValueSource(strings = ["delay/keyed", "io/keyed-blocking", "reactor/keyed"])
    fun aServiceTakesTheKeyOfItsRequestAfterASuspension(path: String) {
        val request = post("/after/$path?id=$id")

        assertThat(request.key(id).send().toString()).isEqualTo("200 1")
        assertThat(request.key(id).send().toString()).isEqualTo("200 replayed 1")
        assertThat(request.key(id).user("bob").send().toString()).isEqualTo("200 2")
        assertThat(request.send().outcome()).isEqualTo("400 key-missing")
    }

    @Test
    fun aServiceInsideAGuardedSuspendFunctionTakesThatKeyToo() {
        val request = post("/after/delay/keyed-nested?id=$id")

        assertThat(request.key(id).send().toString()).isEqualTo("200 1")
        // The outer function gets a new key each time, which makes the call inside it another one.
        assertThat(request.key(id).send().outcome()).isEqualTo("422 key-reused")
        assertThat(request.key(id).user("bob").send().toString()).isEqualTo("200 2")
    }

    @ParameterizedTest
    @ValueSource(strings = ["guarded", "unguarded"])
    fun aSuspendingMutationHasItsRequestsKeyAndCaller(field: String) {
        val request = post("/graphql").key(id).json("""{"query":"mutation { $field(id: \"$id\") }"}""")

        assertThat(listOf(request, request, request.user("bob")).map { it.send().field(field) })
            .containsExactly("1", "1", "2")
    }

    @ParameterizedTest
    @ValueSource(strings = ["afterDelay", "onIo", "flowing"])
    fun aBlockingServiceKnowsTheCallerOfAnUnguardedDataFetcher(field: String) {
        fun send(user: String) =
            post("/graphql").user(user).json("""{"query":"mutation { $field(id: \"$id\") }"}""").send().body()

        assertThat(send("alice")).contains("1").doesNotContain("errors").isEqualTo(send("alice"))
        assertThat(send("bob")).contains("duplicate")
    }

    @Test
    fun anUnguardedDataFetcherStillReturnsAValueClass() {
        assertThat(post("/graphql").json("""{"query":"mutation { valueClass }"}""").send().body())
            .contains("A-1")
            .doesNotContain("errors")
    }

    @Test
    fun aBlockingServiceKnowsTheCallerOfAHandlersFlow() {
        fun send(user: String) = post("/flow?id=$id").user(user).send()

        assertThat(List(2) { send("alice").toString() }).containsOnly("200 [1]")
        assertThat(send("bob").outcome()).isEqualTo("409 duplicate")
    }
}

class MvcHandlerTest : HandlerTest(Apps.mvc) {
    @AfterEach
    fun noRequestHasLeftItsCallerOnTheServersThread() {
        val paths = Apps.mvc.getBean(LeftoverCallers::class.java).paths
        assertThat(paths.toList().also { paths.clear() }).isEmpty()
    }

    @Test
    fun anUnguardedHandlerCanStillReadItsFormAsBytes() {
        assertThat(post("/raw").body("application/x-www-form-urlencoded", "a=1").send().body()).isEqualTo("a=1")
    }

    @Test
    fun aServiceTakesTheTokenInAFormAfterASuspension() {
        val token = post("/idempotent-token").with { it.GET() }.send().field("token")
        val request =
            post("/after/delay/token?id=$id").body("application/x-www-form-urlencoded", "_idempotentToken=$token")

        assertThat(List(2) { request.send().outcome() }).containsExactly("200", "409 duplicate")
    }
}

class WebFluxHandlerTest : HandlerTest(Apps.webFlux) {
    @Test fun aServiceKnowsTheCallerOfACoRouter() = assertCallersAreToldApart("/routed")

    @Test
    fun aGuardedFunctionOfACoRouterIsReplayed() {
        val request = post("/function").key(id).json("{'orderNo':'$id','cents':5}")

        assertThat(List(2) { request.send().toString() }).containsExactly("200 1", "200 replayed 1")
    }

    @Test
    fun aHandlerMayBeBothLockedAndGuarded() {
        val request = post("/both?id=$id").key(id)

        assertThat(List(2) { request.send().toString() }).containsExactly("200 1", "200 replayed 1")
    }

    @ParameterizedTest
    @ValueSource(strings = ["/trace", "/trace-in-flow"])
    fun springStillPropagatesTheApplicationsThreadLocalsFromVersion7On(path: String) {
        ContextRegistry.getInstance().registerThreadLocalAccessor("trace", ReactiveRoutes.traceId)
        Hooks.enableAutomaticContextPropagation()
        try {
            assertThat(post(path).send().body())
                .isEqualTo(if (SpringVersion.getVersion()!!.startsWith("6")) "none" else "t-1")
            assertCallersAreToldApart("/after/delay/blocking")
        } finally {
            Hooks.disableAutomaticContextPropagation()
        }
    }
}

/** The work of the handlers that exist both with and without the annotation. */
private suspend fun <T> traced(id: String, result: () -> T): T {
    Trace.of(id).add("began")
    delay(1)
    try {
        return result()
    } finally {
        Trace.of(id).add("ended")
    }
}

private fun Payments.inFlow(id: String) = flow {
    delay(5)
    emit(blocking(id))
}

data class Cart(val orderNo: String, val cents: Long)

data class Paid(val orderNo: String, val chargeKey: String)

private fun accepted() = ResponseEntity.accepted().header("Location", "/orders/1").body(Cart("A-1", 5))

private fun missing(): String = throw ResponseStatusException(HttpStatus.NOT_FOUND)

@RestController
class Handlers(private val payments: Payments) {
    @Idempotent(from = Idempotent.From.HEADER)
    @PostMapping("/orders")
    @ResponseStatus(HttpStatus.CREATED)
    suspend fun order(@RequestBody cart: Cart): Paid {
        Trace.of(cart.orderNo).pass()
        delay(1)
        Trace.of(cart.orderNo).add("ordered")
        return Paid(cart.orderNo, Attempt.current().derivedKey("charge"))
    }

    @Idempotent @PostMapping("/guarded/entity") suspend fun entity(@RequestParam id: String) = traced(id, ::accepted)

    @Idempotent
    @PostMapping("/guarded/nothing")
    suspend fun nothing(@RequestParam id: String): Cart? = traced(id) { null }

    @Idempotent
    @PostMapping("/guarded/unit")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    suspend fun unit(@RequestParam id: String) = traced(id) {}

    @Idempotent
    @PostMapping("/guarded/number")
    suspend fun number(@RequestParam id: String) = traced(id) { OrderNo("A-1") }

    @Idempotent @PostMapping("/guarded/missing") suspend fun notFound(@RequestParam id: String) = traced(id, ::missing)

    @Idempotent
    @PostMapping("/guarded/default")
    suspend fun withDefault(@RequestParam id: String, @RequestParam size: String = "large") = traced(id) { size }

    @Idempotent(required = false)
    @PostMapping("/optional")
    suspend fun optional(@RequestParam id: String): String {
        delay(1)
        return payments.blocking(unique()).let { "${Trace.of(id).add("ran")}" }
    }

    @DistributedLock(key = "#id")
    @PostMapping("/locked")
    suspend fun locked(@RequestParam id: String) = Trace.of(id).pass()

    @Idempotent
    @PostMapping("/guarded-after")
    suspend fun guardedAfter(@RequestParam id: String) = withContext(Dispatchers.IO) { "${payments.blocking(id)}" }
}

/** Has no proxy, and is final, so that nothing but the web layer can carry the caller. */
@RestController
final class UnguardedHandlers(private val payments: Payments) {
    @PostMapping("/plain/entity") suspend fun entity(@RequestParam id: String) = traced(id, ::accepted)

    @PostMapping("/plain/nothing") suspend fun nothing(@RequestParam id: String): Cart? = traced(id) { null }

    @PostMapping("/plain/unit")
    @ResponseStatus(HttpStatus.NO_CONTENT)
    suspend fun unit(@RequestParam id: String) = traced(id) {}

    @PostMapping("/plain/number") suspend fun number(@RequestParam id: String) = traced(id) { OrderNo("A-1") }

    @PostMapping("/plain/missing") suspend fun notFound(@RequestParam id: String) = traced(id, ::missing)

    @PostMapping("/plain/default")
    suspend fun withDefault(@RequestParam id: String, @RequestParam size: String = "large") = traced(id) { size }

    @PostMapping("/flow") fun flowing(@RequestParam id: String) = payments.inFlow(id)

    @PostMapping("/raw") suspend fun raw(request: HttpServletRequest) = String(request.inputStream.readAllBytes())

    @PostMapping("/after/{suspension}/{service}")
    suspend fun after(
        @PathVariable suspension: String,
        @PathVariable service: String,
        @RequestParam id: String,
    ): String {
        suspend fun call() =
            when (service) {
                "blocking" -> payments.blocking(id)
                "suspending" -> payments.suspending(id)
                "keyed" -> payments.keyed(id)
                "keyed-blocking" -> payments.keyedBlocking(id)
                "keyed-nested" -> payments.around(unique()) { payments.keyedBlocking(id) }
                "token" -> payments.withToken(id)
                "mono" -> payments.mono(id).awaitSingle()
                "stage" -> Mono.fromFuture(payments.stage(id)).awaitSingle()
                else -> payments.around(unique()) { payments.blocking(id) }
            }
        val result =
            when (suspension) {
                "delay" -> delay(5).run { call() }
                "io" -> withContext(Dispatchers.IO) { call() }
                "async" -> coroutineScope { async(Dispatchers.Default) { call() }.await() }
                else -> Mono.delay(Duration.ofMillis(5)).awaitSingle().run { call() }
            }
        return "$result"
    }
}

@Controller
class Mutations(private val payments: Payments) {
    @Idempotent @MutationMapping suspend fun guarded(@Argument id: String) = delay(5).run { Trace.of(id).add("ran") }

    @MutationMapping suspend fun unguarded(@Argument id: String) = delay(5).run { payments.keyed(id) }
}

/** Has no annotation of Idem's. */
@Controller
class UnguardedMutations(private val payments: Payments) {
    @MutationMapping suspend fun afterDelay(@Argument id: String) = delay(5).run { payments.blocking(id) }

    @MutationMapping suspend fun onIo(@Argument id: String) = withContext(Dispatchers.IO) { payments.blocking(id) }

    @MutationMapping fun flowing(@Argument id: String) = payments.inFlow(id)

    @MutationMapping("valueClass") suspend fun valueClass() = delay(5).run { OrderNo("A-1") }
}

@Component
class HandlerFunctions {
    @Idempotent
    suspend fun order(request: ServerRequest): ServerResponse {
        val cart = request.awaitBody<Cart>()
        delay(1)
        return ServerResponse.ok().bodyValueAndAwait("${Trace.of(cart.orderNo).add("ran")}")
    }
}

@Configuration(proxyBeanMethods = false)
@RestController
class ReactiveRoutes {
    @Bean
    fun routes(payments: Payments, functions: HandlerFunctions) = coRouter {
        POST("/function", functions::order)
        POST("/routed") { request ->
            delay(5)
            ok().bodyValueAndAwait("${payments.blocking(request.queryParam("id").get())}")
        }
    }

    @Bean
    fun tracing() = WebFilter { exchange, chain -> chain.filter(exchange).contextWrite { it.put("trace", "t-1") } }

    @PostMapping("/trace") suspend fun trace(): String = withContext(Dispatchers.IO) { traceId.get() ?: "none" }

    @PostMapping("/trace-in-flow") fun traceInFlow() = flow { emit(trace()) }

    @Idempotent
    @DistributedLock(key = "#id")
    @PostMapping("/both")
    suspend fun both(@RequestParam id: String) = delay(1).run { "${Trace.of(id).add("ran")}" }

    companion object {
        val traceId = ThreadLocal<String>()
    }
}
