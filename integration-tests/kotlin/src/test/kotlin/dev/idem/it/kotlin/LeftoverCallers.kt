package dev.idem.it.kotlin

import dev.idem.spring.internal.caller.Callers
import jakarta.servlet.Filter
import jakarta.servlet.FilterChain
import jakarta.servlet.ServletRequest
import jakarta.servlet.ServletResponse
import jakarta.servlet.http.HttpServletRequest
import java.util.concurrent.CopyOnWriteArrayList
import org.springframework.core.Ordered
import org.springframework.core.annotation.Order

/** Notes each request that leaves its caller on the server's thread, where another user's request would find it. */
@Order(Ordered.HIGHEST_PRECEDENCE)
class LeftoverCallers : Filter {
    val paths = CopyOnWriteArrayList<String>()

    override fun doFilter(request: ServletRequest, response: ServletResponse, chain: FilterChain) {
        val before = Callers.bound()
        chain.doFilter(request, response)
        if (Callers.bound() !== before) {
            paths.add((request as HttpServletRequest).requestURI)
        }
    }
}
