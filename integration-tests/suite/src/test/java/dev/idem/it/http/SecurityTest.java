package dev.idem.it.http;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.idem.IdemException;
import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import jakarta.validation.Valid;
import jakarta.validation.constraints.Max;
import jakarta.validation.constraints.NotBlank;
import java.util.UUID;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.context.annotation.Bean;
import org.springframework.http.HttpHeaders;
import org.springframework.security.access.prepost.PreAuthorize;
import org.springframework.security.authentication.TestingAuthenticationToken;
import org.springframework.security.config.Customizer;
import org.springframework.security.config.annotation.method.configuration.EnableMethodSecurity;
import org.springframework.security.config.annotation.web.builders.HttpSecurity;
import org.springframework.security.core.context.SecurityContextHolder;
import org.springframework.security.core.userdetails.User;
import org.springframework.security.crypto.password.NoOpPasswordEncoder;
import org.springframework.security.crypto.password.PasswordEncoder;
import org.springframework.security.provisioning.InMemoryUserDetailsManager;
import org.springframework.security.web.SecurityFilterChain;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.validation.annotation.Validated;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

class SecurityTest {

    @RegisterExtension
    static final Apps APPS = new Apps(
            backend -> backend.setup(Secured.class, Desk.class, Limited.class).with("security"));

    @EnableMethodSecurity
    static class Secured {
        @Bean
        SecurityFilterChain chain(HttpSecurity http) throws Exception {
            return http.csrf(csrf -> csrf.disable())
                    .httpBasic(Customizer.withDefaults())
                    .authorizeHttpRequests(requests -> requests.anyRequest().permitAll())
                    .build();
        }

        @Bean
        InMemoryUserDetailsManager users() {
            return new InMemoryUserDetailsManager();
        }

        @Bean
        @SuppressWarnings("deprecation") // Hashing would only slow the tests.
        PasswordEncoder passwords() {
            return NoOpPasswordEncoder.getInstance();
        }
    }

    record Checked(@NotBlank String stubId) {}

    @RestController
    static class Desk {
        @PostMapping("/refunds")
        @PreAuthorize("hasRole('CLERK')")
        @Idempotent
        @Transactional
        int refund(@Valid @RequestBody Checked job) throws Exception {
            return Stub.run(job.stubId());
        }
    }

    @Validated
    static class Limited {
        @Idempotent(key = "#stubId")
        public int pay(String stubId, @Max(10) int amount) throws Exception {
            return Stub.run(stubId);
        }
    }

    @OnEachStore
    void aUserWhoLostARoleGetsNoStoredResponse(Backend backend) {
        App app = APPS.on(backend);
        String name = user(app, "CLERK");
        Http refund = as(name, app.keyed("/refunds", Stub.plain()));
        assertThat(refund.send().outcome()).isEqualTo("200");
        assertThat(refund.send().outcome()).isEqualTo("200 replayed");

        grant(app, name, "GUEST");

        assertThat(refund.send().outcome()).isEqualTo("403");
    }

    @OnEachStore
    void aForbiddenOrInvalidRequestSpendsNoToken(Backend backend) {
        App app = APPS.on(backend);
        String name = user(app, "GUEST");
        String token =
                as(name, Http.get(app.port(), "/idempotent-token")).send().field("token");
        Http refund = as(name, app.post("/refunds", Stub.plain())).token(token);

        assertThat(refund.send().status()).isEqualTo(403);
        grant(app, name, "CLERK");
        assertThat(refund.json("{'stubId':''}").send().status()).isEqualTo(400);
        assertThat(refund.send().outcome()).isEqualTo("200");
    }

    @Test
    void aForgedCallerHeaderReadsNoOneElsesResponse() {
        App app = APPS.on(Backend.MEMORY);
        String victim = user(app, "CLERK");
        Http refund = app.keyed("/refunds", Stub.plain());
        as(victim, refund).send();

        assertThat(as(user(app, "CLERK"), refund).user(victim).send().outcome()).isEqualTo("200");
    }

    @OnEachStore
    void aServicesValidationComesBeforeItsGuard(Backend backend) throws Exception {
        Limited service = APPS.on(backend).bean(Limited.class);
        Stub stub = Stub.plain();

        assertThatThrownBy(() -> service.pay(stub.id(), 11)).hasMessageContaining("amount");
        assertThat(service.pay(stub.id(), 10)).isEqualTo(1);
    }

    @Test
    void outsideHttpTheSecurityContextNamesTheCaller() throws Exception {
        Limited service = APPS.on(Backend.MEMORY).bean(Limited.class);
        Stub stub = Stub.plain();
        SecurityContextHolder.getContext().setAuthentication(new TestingAuthenticationToken("alice", ""));
        try {
            service.pay(stub.id(), 1);
            assertThat(service.pay(stub.id(), 1)).isEqualTo(1);
        } finally {
            SecurityContextHolder.clearContext();
        }

        assertThatThrownBy(() -> service.pay(stub.id(), 1)).isInstanceOf(IdemException.Duplicate.class);
    }

    private static String user(App app, String role) {
        String name = UUID.randomUUID().toString();
        grant(app, name, role);
        return name;
    }

    private static void grant(App app, String name, String role) {
        InMemoryUserDetailsManager users = app.bean(InMemoryUserDetailsManager.class);
        users.deleteUser(name);
        users.createUser(User.withUsername(name).password("secret").roles(role).build());
    }

    private static Http as(String name, Http request) {
        return request.user(name)
                .header("Authorization", "Basic " + HttpHeaders.encodeBasicAuth(name, "secret", UTF_8));
    }
}
