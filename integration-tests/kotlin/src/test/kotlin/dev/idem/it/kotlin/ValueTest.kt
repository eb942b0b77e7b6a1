package dev.idem.it.kotlin

import dev.idem.IdemException
import dev.idem.spring.Idempotent
import kotlin.coroutines.Continuation
import kotlinx.coroutines.Dispatchers
import org.aopalliance.intercept.MethodInterceptor
import org.assertj.core.api.Assertions.assertThat
import org.junit.jupiter.api.Test
import org.junit.jupiter.api.Timeout
import org.junit.jupiter.api.assertThrows
import org.springframework.aop.support.NameMatchMethodPointcutAdvisor
import org.springframework.beans.factory.config.BeanDefinition
import org.springframework.context.annotation.Role
import org.springframework.stereotype.Service
import reactor.core.publisher.Mono

@Timeout(120)
class ValueTest {
    private val values = Apps.webFlux.getBean(Values::class.java)
    private val id = unique()
    private val events = Trace.of(id).events

    @Test
    fun aReplayEqualsTheFirstResult() {
        val shipped =
            Delivery.Shipped(OrderNo("A-1"), listOf(OrderNo("B-2")), mapOf("book" to 2), emptySet(), 1 to null)

        assertThat(List(2) { asAlice { values.echo(id, shipped) } }).containsOnly(shipped)
        assertThat(events).hasSize(1)
    }

    @Test
    fun aReplayedObjectIsTheSameInstance() {
        for (each in listOf(Delivery.Lost, Delivery.Returned, Delivery.Waiting)) {
            val key = unique()
            repeat(2) { assertThat(asAlice { values.echo(key, each) }).isSameAs(each) }
            assertThat(Trace.of(key).events).hasSize(1)
        }
    }

    @Test
    fun nullAndUnitAreReplayed() {
        repeat(2) {
            assertThat(asAlice { values.echo(id, null) }).isNull()
            asAlice { values.unit(id) }
        }

        assertThat(events).containsExactly("echo", "unit")
    }

    @Test
    fun anotherCaseOfASealedClassIsOtherContent() {
        asAlice { values.echo(id, Delivery.Lost) }

        assertThrows<IdemException.KeyReused> { asAlice { values.echo(id, Delivery.Returned) } }
    }

    @Test
    fun aValueClassIsAKeyAndAResultEvenIfItIsThereWithoutASuspension() {
        repeat(2) {
            assertThat(asAlice { values.number(OrderNo(id)).value }).isEqualTo("$id-1")
            assertThat(asAlice { values.numberAtOnce(OrderNo(id)).value }).isEqualTo("$id-2")
            assertThat(asAlice { values.blockingNumber(Line(OrderNo(id), 1)).value }).isEqualTo("$id-3")
            assertThat(asAlice { values.result(id).getOrThrow() }).isEqualTo(Cart(id, 4))
        }
    }

    @Test
    fun aDataClassIsAKeyThatGoesByAllItsProperties() {
        val lines = listOf(1, 2, 1).map { Line(OrderNo(id), it) }

        assertThat(lines.map { asAlice { values.byLine(it) } }).containsExactly(1, 2, 1)
    }
}

@JvmInline value class OrderNo(val value: String)

data class Line(val order: OrderNo, val position: Int)

sealed class Delivery {
    data class Shipped(
        val order: OrderNo,
        val with: List<OrderNo>,
        val counts: Map<String, Int>,
        val notes: Set<String>,
        val parcel: Pair<Int, String?>,
    ) : Delivery()

    object Lost : Delivery()

    data object Returned : Delivery()

    companion object Waiting : Delivery()
}

@Service
class Values {
    @Idempotent(key = "#id")
    suspend fun echo(id: String, delivery: Delivery?) = delivery.also { Trace.of(id).add("echo") }

    @Idempotent(key = "#id")
    suspend fun unit(id: String) {
        Trace.of(id).add("unit")
    }

    @Idempotent(key = "#no") suspend fun number(no: OrderNo) = next(no)

    @Idempotent(key = "#no") suspend fun numberAtOnce(no: OrderNo) = next(no)

    @Idempotent(key = "#line.order") fun blockingNumber(line: Line) = next(line.order)

    @Idempotent(key = "#id") suspend fun result(id: String) = Result.success(Cart(id, Trace.of(id).add("ran").toLong()))

    @Idempotent(key = "#line") suspend fun byLine(line: Line) = Trace.of(line.order.value).add("ran")

    private fun next(no: OrderNo) = OrderNo("${no.value}-${Trace.of(no.value).add("ran")}")
}

/** Makes certain what is otherwise a matter of timing: the result is there before the caller has suspended. */
@Role(BeanDefinition.ROLE_INFRASTRUCTURE)
class AnswerAtOnce : NameMatchMethodPointcutAdvisor() {
    init {
        setMappedName("numberAtOnce*")
        order = 0
        advice = MethodInterceptor { call ->
            val arguments = call.arguments
            // The function must not need the thread that waits here.
            val caller = arguments.last() as Continuation<*>
            arguments[arguments.lastIndex] = Continuation<Any?>(caller.context + Dispatchers.IO) {}
            Mono.justOrEmpty((call.proceed() as Mono<*>).block())
        }
    }
}
