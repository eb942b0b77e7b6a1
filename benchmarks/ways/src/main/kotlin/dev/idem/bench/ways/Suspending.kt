package dev.idem.bench.ways

import dev.idem.bench.app.Business
import dev.idem.spring.Idempotent
import kotlinx.coroutines.runBlocking

/** A service with a suspend function. It is in Kotlin, since Spring takes no Java method for one. */
open class Suspending {

    @Idempotent(key = "#key") open suspend fun order(key: String): Business.Receipt = Business.work()

    companion object {
        @JvmStatic fun call(service: Suspending, key: String): Business.Receipt = runBlocking { service.order(key) }
    }
}
