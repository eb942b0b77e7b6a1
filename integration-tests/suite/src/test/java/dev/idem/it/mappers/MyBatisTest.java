package dev.idem.it.mappers;

import static org.assertj.core.api.Assertions.assertThat;

import dev.idem.it.rig.App;
import dev.idem.it.rig.Apps;
import dev.idem.it.rig.Backend;
import dev.idem.it.rig.Effects;
import dev.idem.it.rig.OnEachStore;
import dev.idem.it.rig.Stub;
import dev.idem.servers.Http;
import dev.idem.spring.Idempotent;
import dev.idem.test.Race;
import org.apache.ibatis.annotations.Insert;
import org.apache.ibatis.annotations.Mapper;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

class MyBatisTest {

    @RegisterExtension
    static final Apps APPS = new Apps(backend -> backend.setup(Shop.class).with("mybatis"));

    @Mapper
    interface Rows {
        @Insert("INSERT INTO effect VALUES (#{stubId}, 'mapped')")
        void insert(String stubId);
    }

    @RestController
    @AutoConfigurationPackage
    static class Shop {
        private final Rows rows;

        Shop(Rows rows) {
            this.rows = rows;
        }

        @PostMapping("/orders")
        @Idempotent
        @Transactional
        int order(@RequestBody Effects.Job job) throws Exception {
            rows.insert(job.stubId());
            return Stub.run(job.stubId());
        }
    }

    @OnEachStore
    void theMappersRowsAndTheRecordRollBackAndCommitTogether(Backend backend) {
        App app = APPS.on(backend);
        Stub stub = Stub.of(Stub.failingOnce(new IllegalStateException()));
        Http order = app.keyed("/orders", stub);

        assertThat(order.send().status()).isEqualTo(500);
        assertThat(Race.of(10, i -> order.send().body())).containsOnly("2");
        assertThat(app.rows(stub)).isEqualTo(1);
    }
}
