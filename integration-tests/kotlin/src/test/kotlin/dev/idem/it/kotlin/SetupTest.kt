package dev.idem.it.kotlin

import dev.idem.SetupException
import dev.idem.boot.IdemAutoConfiguration
import dev.idem.servers.Machine
import dev.idem.spring.DistributedLock
import dev.idem.spring.Idempotent
import dev.idem.spring.OutboxHandler
import java.io.File
import java.net.URLClassLoader
import java.util.function.Supplier
import kotlinx.coroutines.delay
import kotlinx.coroutines.flow.Flow
import kotlinx.coroutines.flow.flowOf
import org.assertj.core.api.Assertions.assertThat
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.params.ParameterizedTest
import org.junit.jupiter.params.provider.CsvSource
import org.springframework.boot.WebApplicationType
import org.springframework.boot.autoconfigure.EnableAutoConfiguration
import org.springframework.boot.autoconfigure.ImportAutoConfiguration
import org.springframework.boot.builder.SpringApplicationBuilder
import org.springframework.context.annotation.Bean
import org.springframework.graphql.data.method.annotation.MutationMapping
import org.springframework.http.client.ReactorResourceFactory
import org.springframework.jdbc.datasource.DataSourceTransactionManager
import org.springframework.jdbc.datasource.DriverManagerDataSource
import org.springframework.jms.annotation.JmsListener
import org.springframework.stereotype.Controller
import org.springframework.stereotype.Service
import org.springframework.transaction.annotation.EnableTransactionManagement
import org.springframework.transaction.annotation.Transactional
import org.springframework.web.bind.annotation.PostMapping
import org.springframework.web.bind.annotation.RestController
import org.springframework.web.servlet.mvc.method.annotation.RequestMappingHandlerAdapter

@Timeout(120)
class SetupTest {
    @ParameterizedTest
    @CsvSource(
        "GuardedFlow, it returns a Flow",
        "LockedSuspendingFlow, it returns a Flow",
        "FinalClass, Declare the class and the function open",
        "BlockingTransaction, a suspend function with a blocking transaction",
        "WithSteps, it is a suspend function",
        "SuspendingOutboxHandler, what calls it would go on before it has ended",
        "SuspendingListener, what calls it would go on before it has ended",
        "KeyWithBodyProperty, SetupTest${'$'}Stamped",
    )
    fun whatCannotBeGuardedStopsTheStartUp(bean: String, message: String) {
        assertThat(refusalOf(Class.forName("${javaClass.name}$$bean"))).contains(message)
    }

    @Test
    fun aHandlerAdapterOfTheApplicationsOwnIsRefusedOnlyIfASuspendHandlerUsesAGuardedBean() {
        val mvc = WebApplicationType.SERVLET
        val adapter = OwnAdapter::class.java

        assertThat(refusalOf(adapter, Orders::class.java, type = mvc)).isNull()
        assertThat(refusalOf(adapter, Orders::class.java, Desk::class.java, Blocking::class.java, type = mvc))
            .contains("cannot keep its caller")
    }

    @Test
    fun aFinalDataFetcherIsRefusedOnlyIfItUsesAGuardedBean() {
        assertThat(refusalOf(FinalFetcher::class.java)).isNull()
        assertThat(refusalOf(FinalFetcher::class.java, Desk::class.java, Blocking::class.java))
            .contains("cannot keep its caller")
    }

    @Test
    fun anApplicationWithNoSuspendHandlerKeepsSpringsHandlerAdapter() {
        start(Mvc::class.java, Suspending::class.java, type = WebApplicationType.SERVLET).use {
            assertThat(it.getBean(RequestMappingHandlerAdapter::class.java))
                .isExactlyInstanceOf(RequestMappingHandlerAdapter::class.java)
        }
    }

    @Test
    fun withoutCoroutinesForReactorOnlyASuspendFunctionIsRefused() {
        val jars =
            System.getProperty("java.class.path").split(File.pathSeparator).filterNot {
                "kotlinx-coroutines-react" in it
            }
        val thread = Thread.currentThread()
        val before = thread.contextClassLoader
        URLClassLoader(jars.map { File(it).toURI().toURL() }.toTypedArray(), ClassLoader.getPlatformClassLoader()).use {
            thread.contextClassLoader = it
            try {
                val refusals = it.loadClass(Isolated::class.java.name).getConstructor().newInstance() as Supplier<*>
                assertThat(refusals.get().toString()).startsWith("[null, ").contains("kotlinx-coroutines-reactor")
            } finally {
                thread.contextClassLoader = before
            }
        }
    }

    class Isolated : Supplier<List<String?>> {
        override fun get() = listOf(refusalOf(Blocking::class.java), refusalOf(Suspending::class.java))
    }

    @Service
    class Blocking {
        @Idempotent(key = "#id") fun pay(id: String) = id
    }

    @Service
    class Suspending {
        @Idempotent(key = "#id") suspend fun pay(id: String) = id
    }

    @Service
    class GuardedFlow {
        @Idempotent(key = "#id") fun pay(id: String): Flow<String> = flowOf(id)
    }

    @Service
    class LockedSuspendingFlow {
        @DistributedLock(key = "#id") suspend fun pay(id: String): Flow<String> = flowOf(id)
    }

    class FinalClass {
        @Idempotent(key = "#id") suspend fun pay(id: String) = id
    }

    @Service
    class BlockingTransaction {
        @Idempotent(key = "#id") @Transactional suspend fun pay(id: String) = id
    }

    @Service
    class WithSteps {
        @Idempotent(key = "#id", effects = Idempotent.Effects.STEPS) suspend fun pay(id: String) = id
    }

    @Service
    class SuspendingOutboxHandler {
        @OutboxHandler("mail") suspend fun send(address: String) = delay(address.length.toLong())
    }

    /** Two of these can be equal although their fields differ. */
    data class Stamped(val shop: String, val no: String) {
        val at = System.nanoTime()
    }

    @Service
    class KeyWithBodyProperty {
        @Idempotent(key = "#id") fun pay(id: Stamped) = id.no
    }

    @Service
    class SuspendingListener {
        @Idempotent(key = "#id", whenInDoubt = Idempotent.WhenInDoubt.RERUN)
        @JmsListener(destination = "orders")
        suspend fun on(id: String) = delay(1)
    }

    @Service class Desk(val payments: Blocking)

    @Controller
    final class FinalFetcher(val desk: Desk?) {
        @MutationMapping suspend fun order() = delay(1)
    }

    @RestController
    class Orders(val desk: Desk?) {
        @PostMapping("/orders") suspend fun order() = delay(1)
    }

    @EnableAutoConfiguration class Mvc

    @EnableAutoConfiguration
    class OwnAdapter {
        @Bean fun ownAdapter() = object : RequestMappingHandlerAdapter() {}.apply { order = 0 }
    }

    @ImportAutoConfiguration(IdemAutoConfiguration::class)
    @EnableTransactionManagement(proxyTargetClass = true)
    class Base {
        @Bean fun manager() = DataSourceTransactionManager(DriverManagerDataSource("jdbc:h2:mem:"))
    }
}

internal fun start(vararg beans: Class<*>, type: WebApplicationType = WebApplicationType.NONE) =
    SpringApplicationBuilder(SetupTest.Base::class.java, OwnEventLoops::class.java, *beans)
        .web(type)
        .properties(
            "spring.main.banner-mode=off",
            "idem.store=memory",
            "server.address=${Machine.LOOPBACK}",
            "server.port=0",
        )
        .run()

/** Closing an application would otherwise stop the JVM's shared event loops, on which [Apps.webFlux] runs. */
internal class OwnEventLoops {
    @Bean fun reactorResourceFactory() = ReactorResourceFactory().apply { isUseGlobalResources = false }
}

/** Starts an application with the beans, and returns why Idem has refused it, or null. */
private fun refusalOf(vararg beans: Class<*>, type: WebApplicationType = WebApplicationType.NONE): String? {
    val failure = runCatching { start(*beans, type = type).close() }.exceptionOrNull() ?: return null
    val refusal =
        generateSequence(failure) { it.cause }.filterIsInstance<SetupException>().firstOrNull() ?: throw failure
    return "${refusal.problem()} ${refusal.fix()}"
}
