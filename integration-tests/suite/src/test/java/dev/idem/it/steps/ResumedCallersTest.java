package dev.idem.it.steps;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.Backlog;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.Steps;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.servers.Machine;
import dev.idem.spring.CallerScope;
import dev.idem.spring.Idempotent;
import dev.idem.spring.TenantResolver;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.springframework.context.annotation.Bean;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.util.Assert;

/** A call that Idem resumes has its tenant, and no credential. */
@Tag("once")
@Timeout(60)
class ResumedCallersTest {
    private static final ThreadLocal<String> CURRENT_TENANT = new ThreadLocal<>();
    private static final List<String> CHARGED_FOR = new CopyOnWriteArrayList<>();

    @EnableMethodSecurity
    static class Logins {
        @Bean
        TenantResolver tenants() {
            return request -> CURRENT_TENANT.get();
        }

        @Bean
        CallerScope callerScope() {
            return caller -> {
                CURRENT_TENANT.set(caller.tenant());
                return CURRENT_TENANT::remove;
            };
        }
    }

    static class Ledger {
        @PreAuthorize("hasRole('CLERK')")
        public String book() {
            return "booked";
        }
    }

    static class Payments {
        private final Ledger ledger;

        Payments(Ledger ledger) {
            this.ledger = ledger;
        }

        @PreAuthorize("hasRole('CLERK')")
        @Idempotent(name = "pay", key = "#number", effects = Idempotent.Effects.STEPS, resumeWithin = "1h")
        public String pay(String number) {
            Steps.current().remote("charge", key -> {
                CHARGED_FOR.add(CURRENT_TENANT.get());
                Assert.state(CHARGED_FOR.size() > 1, "timed out");
            });
            return Steps.current().transaction("book", String.class, ledger::book);
        }
    }

    @AfterEach
    void signOut() {
        CURRENT_TENANT.remove();
        SecurityContextHolder.clearContext();
    }

    @Test
    void aResumedCallHasItsTenantAndStaysUnfinishedWhenAStepLacksTheCallersRights() {
        try (App app = Backend.H2
                .setup(Logins.class, Ledger.class, Payments.class)
                .withoutWeb()
                .start()) {
            Payments payments = app.bean(Payments.class);
            Backlog backlog = app.bean(Idem.class).backlog();
            CURRENT_TENANT.set("north");
            SecurityContextHolder.getContext()
                    .setAuthentication(new TestingAuthenticationToken("alice", "", "ROLE_CLERK"));

            assertThatThrownBy(() -> payments.pay("1"))
                    .isInstanceOf(IdemException.InProgress.class)
                    .hasRootCauseMessage("timed out");
            Machine.until(
                    "the resumption",
                    () -> backlog.operations(1).stream()
                            .allMatch(each -> each.lastError().orElse("").contains("Authentication")));

            assertThat(backlog.operations(1))
                    .singleElement()
                    .satisfies(each -> assertThat(each.finishedSteps()).containsExactly("charge"));
            assertThat(payments.pay("1")).isEqualTo("booked");
            assertThat(CHARGED_FOR).containsExactly("north", "north");
        }
    }
}
