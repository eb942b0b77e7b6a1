package dev.idem.shop;

import jakarta.servlet.FilterChain;
import jakarta.servlet.ServletException;
import jakarta.servlet.http.HttpServletRequest;
import jakarta.servlet.http.HttpServletResponse;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import org.springframework.core.Ordered;
import org.springframework.core.annotation.Order;
import org.springframework.web.filter.OncePerRequestFilter;
import org.springframework.web.util.ContentCachingResponseWrapper;

/** Stands in front of the shop, as a gateway does, and spoils the requests that a test names, such as "POST /orders". */
@Order(Ordered.HIGHEST_PRECEDENCE)
class Faults extends OncePerRequestFilter {

    interface Fault {
        void handle(HttpServletRequest request, HttpServletResponse response, FilterChain shop)
                throws IOException, ServletException;
    }

    /** The times at which the guarded orders arrived, from {@link System#nanoTime}. */
    final List<Long> arrivals = new CopyOnWriteArrayList<>();

    private final Map<String, Fault> once = new ConcurrentHashMap<>();
    private final Map<String, Fault> always = new ConcurrentHashMap<>();
    private final Set<String> customers = ConcurrentHashMap.newKeySet();
    private final Set<String> spared = ConcurrentHashMap.newKeySet();
    private volatile CompletableFuture<Boolean> cleared = new CompletableFuture<>();

    static Fault answer(int status, String type, String body) {
        return (request, response, shop) -> {
            response.setStatus(status);
            response.setContentType(type);
            response.getWriter().write(body);
        };
    }

    /** The shop handles the request, but the browser gets the fault in place of the response. */
    static Fault afterTheShop(Fault fault) {
        return (request, response, shop) -> {
            shop.doFilter(request, new ContentCachingResponseWrapper(response));
            response.reset();
            fault.handle(request, response, shop);
        };
    }

    /** Sends nothing until the faults are cleared. */
    Fault hang() {
        CompletableFuture<Boolean> end = cleared;
        return (request, response, shop) -> {
            end.completeOnTimeout(true, 2, TimeUnit.MINUTES).join();
            response.setStatus(504);
        };
    }

    void once(String request, Fault fault) {
        once.put(request, fault);
    }

    void always(String request, Fault fault) {
        always.put(request, fault);
    }

    /** Ends all faults. Later faults spare the customers seen so far, whose last requests may still be on their way. */
    void clear() {
        spared.addAll(customers);
        once.clear();
        always.clear();
        arrivals.clear();
        cleared.complete(true);
        cleared = new CompletableFuture<>();
    }

    @Override
    protected void doFilterInternal(HttpServletRequest request, HttpServletResponse response, FilterChain shop)
            throws IOException, ServletException {
        String customer = request.getHeader(Shop.USER);
        if (customer == null || spared.contains(customer)) {
            shop.doFilter(request, response);
            return;
        }
        customers.add(customer);
        String name = request.getMethod() + " " + request.getRequestURI();
        if (name.equals("POST /orders")) {
            arrivals.add(System.nanoTime());
        }
        Fault single = once.remove(name);
        Fault fault = single != null ? single : always.get(name);
        if (fault == null) {
            shop.doFilter(request, response);
        } else {
            fault.handle(request, response, shop);
        }
    }
}
