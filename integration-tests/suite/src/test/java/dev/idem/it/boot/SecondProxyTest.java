package dev.idem.it.boot;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Handlers;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.springframework.aop.framework.Advised;
import org.springframework.aop.framework.AopProxyUtils;
import org.springframework.aop.framework.autoproxy.DefaultAdvisorAutoProxyCreator;
import org.springframework.context.annotation.Bean;

/** Apache Shiro's usual set-up adds a second proxy creator, so that each bean has all its advice twice. */
class SecondProxyTest {

    static class SecondCreator {
        @Bean
        static DefaultAdvisorAutoProxyCreator creator() {
            DefaultAdvisorAutoProxyCreator creator = new DefaultAdvisorAutoProxyCreator();
            creator.setProxyTargetClass(true);
            return creator;
        }
    }

    @Test
    void aHandlerInTwoProxiesIsGuardedOnce() {
        try (App app =
                Backend.POSTGRESQL.setup(Handlers.class, SecondCreator.class).start()) {
            Stub stub = Stub.plain();
            Http order = app.keyed("/own-transaction", stub);

            assertThat(AopProxyUtils.getSingletonTarget(app.bean(Handlers.class)))
                    .isInstanceOf(Advised.class);
            assertThat(List.of(order.send().outcome(), order.send().outcome())).containsExactly("201", "201 replayed");
            assertThat(app.rows(stub)).isEqualTo(1);
        }
    }
}
