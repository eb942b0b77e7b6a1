package dev.idem.manual.kotlin

import dev.idem.Attempt
import dev.idem.spring.Idempotent
import kotlinx.coroutines.delay
import org.springframework.stereotype.Service
import org.springframework.web.bind.annotation.PostMapping
import org.springframework.web.bind.annotation.RequestBody
import org.springframework.web.bind.annotation.RestController

data class Cart(val orderNo: String, val cents: Long)

sealed interface Payment {
    data class Paid(val orderNo: String, val chargeKey: String) : Payment

    data object NothingToPay : Payment
}

@Service
class Checkout {
    @Idempotent(key = "#cart.orderNo")
    suspend fun pay(cart: Cart): Payment {
        if (cart.cents == 0L) return Payment.NothingToPay
        delay(10) // Stands for a call to the card gateway.
        return Payment.Paid(cart.orderNo, Attempt.current().derivedKey("charge"))
    }
}

@RestController
class CheckoutController(private val checkout: Checkout) {
    @Idempotent
    @PostMapping("/checkout")
    suspend fun buy(@RequestBody cart: Cart): String =
        when (val payment = checkout.pay(cart)) {
            is Payment.Paid -> "Order ${payment.orderNo} is paid."
            Payment.NothingToPay -> "This order is free."
        }
}
