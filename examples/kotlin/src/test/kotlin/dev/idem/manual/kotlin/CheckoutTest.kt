package dev.idem.manual.kotlin

import dev.idem.servers.Http
import org.assertj.core.api.Assertions.assertThat
import org.junit.jupiter.api.Test
import org.springframework.boot.autoconfigure.SpringBootApplication
import org.springframework.boot.test.context.SpringBootTest
import org.springframework.boot.test.context.SpringBootTest.WebEnvironment.RANDOM_PORT
import org.springframework.boot.test.web.server.LocalServerPort

@SpringBootApplication class Shop

@SpringBootTest(
    webEnvironment = RANDOM_PORT,
    properties = ["server.address=127.0.0.1", "idem.store=memory", "idem.caller-header=User-Id"],
)
class CheckoutTest(@LocalServerPort private val port: Int) {
    @Test
    fun theControllerReplaysItsResponseForTheSameKey() {
        assertThat(buy("first", "A1", 500).toString()).isEqualTo("200 Order A1 is paid.")
        assertThat(buy("first", "A1", 500).toString()).isEqualTo("200 replayed Order A1 is paid.")
    }

    @Test
    fun theServiceKnowsAnOrderWhicheverRequestAsksForIt() {
        assertThat(buy("second", "A2", 0).toString()).isEqualTo("200 This order is free.")
        assertThat(buy("third", "A2", 0).toString()).isEqualTo("200 This order is free.")
        assertThat(buy("fourth", "A2", 600).outcome()).isEqualTo("422 key-reused")
    }

    private fun buy(key: String, orderNo: String, cents: Int) =
        Http.post(port, "/checkout").user("alice").key(key).json("{'orderNo':'$orderNo','cents':$cents}").send()
}
