package dev.idem.it.kotlin

import dev.idem.Caller
import dev.idem.Idem
import dev.idem.servers.FaultyLink
import dev.idem.servers.Machine
import dev.idem.servers.RedisServer
import io.r2dbc.spi.ConnectionFactories
import io.r2dbc.spi.ConnectionFactory
import java.util.UUID
import java.util.concurrent.ConcurrentHashMap
import java.util.concurrent.CopyOnWriteArrayList
import kotlinx.coroutines.CompletableDeferred
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.runBlocking
import org.springframework.boot.WebApplicationType
import org.springframework.boot.autoconfigure.EnableAutoConfiguration
import org.springframework.boot.builder.SpringApplicationBuilder
import org.springframework.context.ConfigurableApplicationContext
import org.springframework.context.annotation.Bean
import org.springframework.context.annotation.Configuration
import org.springframework.context.annotation.Import
import org.springframework.context.annotation.Primary
import org.springframework.jdbc.core.JdbcTemplate
import org.springframework.jdbc.datasource.DataSourceTransactionManager
import org.springframework.jdbc.datasource.DriverManagerDataSource
import org.springframework.r2dbc.connection.R2dbcTransactionManager
import org.springframework.r2dbc.core.DatabaseClient
import org.springframework.transaction.annotation.EnableTransactionManagement
import org.springframework.util.ClassUtils

/** Two applications with the same beans, which all tests share. Both reach one Redis through [link]. */
object Apps {
    val redis = RedisServer()
    val link = FaultyLink(redis.port())

    val mvc by lazy { start(WebApplicationType.SERVLET, LeftoverCallers::class.java) }

    // Tomcat is on the class path too, and Boot would prefer it.
    val webFlux by lazy {
        val netty =
            listOf("web.embedded.netty", "reactor.netty")
                .map { "org.springframework.boot.$it.NettyReactiveWebServerFactory" }
                .first { ClassUtils.isPresent(it, null) }
        start(
            WebApplicationType.REACTIVE,
            Class.forName(netty),
            ReactiveRoutes::class.java,
            HandlerFunctions::class.java,
        )
    }

    private fun start(type: WebApplicationType, vararg more: Class<*>): ConfigurableApplicationContext =
        SpringApplicationBuilder(Application::class.java, *more)
            .web(type)
            .properties(
                "spring.main.banner-mode=off",
                "server.address=${Machine.LOOPBACK}",
                "server.port=0",
                "spring.data.redis.host=${Machine.LOOPBACK}",
                "spring.data.redis.port=${link.port()}",
                "idem.store=redis",
                "idem.wait-for=30s",
                "idem.shutdown-timeout=1s",
                "idem.caller-header=User-Id",
                "idem.tenant-header=Tenant-Id",
            )
            .run()
}

@Configuration(proxyBeanMethods = false)
@EnableAutoConfiguration
@EnableTransactionManagement(proxyTargetClass = true)
@Import(
    Handlers::class,
    UnguardedHandlers::class,
    Mutations::class,
    UnguardedMutations::class,
    Payments::class,
    Stock::class,
    Ledger::class,
    Values::class,
    AnswerAtOnce::class,
)
class Application {
    private val name = unique()
    private val blocking = DriverManagerDataSource("jdbc:h2:mem:$name;DB_CLOSE_DELAY=-1")

    @Bean fun jdbc() = JdbcTemplate(blocking).apply { execute("create table entries (id varchar(64))") }

    @Bean fun blockingManager() = DataSourceTransactionManager(blocking)

    @Bean fun connections() = ConnectionFactories.get("r2dbc:h2:mem:///$name;DB_CLOSE_DELAY=-1")

    @Bean fun database(connections: ConnectionFactory) = DatabaseClient.create(connections)

    @Bean @Primary fun reactiveManager(connections: ConnectionFactory) = R2dbcTransactionManager(connections)
}

fun unique(): String = UUID.randomUUID().toString()

/** Runs a coroutine for one user of one tenant, as a job would. */
fun <T> asAlice(work: suspend CoroutineScope.() -> T): T {
    val idem = Apps.webFlux.getBean(Idem::class.java)
    return idem
        .runAs<List<T>, RuntimeException>(Caller("alice", "north")) { listOf(runBlocking(block = work)) }
        .single()
}

/** What the work for one id has done, and a gate at which a test can hold that work up. */
class Trace private constructor() {
    val events = CopyOnWriteArrayList<String>()
    val reached = CompletableDeferred<Unit>()

    @Volatile private var gate: CompletableDeferred<Unit>? = null

    fun hold() = apply { gate = CompletableDeferred() }

    fun letGo() {
        gate?.complete(Unit)
    }

    suspend fun pass() {
        reached.complete(Unit)
        gate?.await()
    }

    /** Notes an event, and returns how many there have been. */
    fun add(event: String): Int =
        synchronized(this) {
            events.add(event)
            events.size
        }

    companion object {
        private val traces = ConcurrentHashMap<String, Trace>()

        fun of(id: String): Trace = traces.computeIfAbsent(id) { Trace() }
    }
}
