package dev.idem.it.differential.neighbours;

import dev.idem.it.differential.app.Order;
import dev.idem.it.differential.app.Receipt;
import dev.idem.spring.Idempotent;
import java.io.IOException;
import org.springframework.security.access.prepost.PostAuthorize;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

/** Spring Security's checks before and after a method. */
@EnableMethodSecurity
public class Security extends Neighbour {

    @RestController
    public static class Handlers extends Security {}

    @PostMapping("/preAuthorize")
    @Idempotent(key = KEY)
    @PreAuthorize("hasAuthority('BUYER') and @permissions.always()")
    @Transactional
    public Receipt preAuthorize(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/preAuthorizeDenies")
    @Idempotent(key = KEY)
    @PreAuthorize("@permissions.exceptAtFirst()")
    @Transactional
    public Receipt preAuthorizeDenies(@RequestBody Order order) throws IOException {
        return work.run(order);
    }

    @PostMapping("/postAuthorizeDenies")
    @Idempotent(key = KEY)
    @PostAuthorize("@permissions.exceptAtFirst()")
    @Transactional
    public Receipt postAuthorizeDenies(@RequestBody Order order) throws IOException {
        return work.run(order);
    }
}
