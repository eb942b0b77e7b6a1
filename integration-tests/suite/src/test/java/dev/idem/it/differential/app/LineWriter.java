package dev.idem.it.differential.app;

import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import jakarta.persistence.EntityManager;
import jakarta.persistence.PersistenceContext;
import org.mybatis.spring.annotation.MapperScan;
import org.springframework.boot.autoconfigure.AutoConfigurationPackage;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;

/** Inserts a row through one of the mappers. */
public interface LineWriter {

    void insert(Line line);

    /** Writes with {@link JdbcTemplate}. */
    class Jdbc implements LineWriter {
        private final JdbcTemplate jdbc;

        Jdbc(JdbcTemplate jdbc) {
            this.jdbc = jdbc;
        }

        @Override
        public void insert(Line line) {
            jdbc.update("INSERT INTO line (id, order_id, kind) VALUES (?, ?, ?)", line.id, line.orderId, line.kind);
        }
    }

    /** Joins a transaction or begins one, as a Spring Data repository does. */
    @AutoConfigurationPackage
    class Jpa implements LineWriter {
        @PersistenceContext
        private EntityManager session;

        @Override
        @Transactional
        public void insert(Line line) {
            // The kind is set after the insert is queued, so that the flush also has to raise the version.
            String kind = line.kind;
            line.kind = "draft";
            session.persist(line);
            line.kind = kind;
        }
    }

    /** Writes with a generated mapper. */
    @MapperScan(basePackageClasses = Line.class, markerInterface = BaseMapper.class)
    class MyBatisPlus implements LineWriter {
        private final LineMapper mapper;

        MyBatisPlus(LineMapper mapper) {
            this.mapper = mapper;
        }

        @Override
        public void insert(Line line) {
            mapper.insert(line);
        }
    }
}
