package dev.idem.it.mappers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import com.zaxxer.hikari.HikariDataSource;
import dev.idem.it.rig.Servers;
import dev.idem.jdbc.Move;
import dev.idem.jdbc.Transitions;
import dev.idem.servers.Database;
import jakarta.persistence.AttributeConverter;
import jakarta.persistence.Column;
import jakarta.persistence.Convert;
import jakarta.persistence.Embeddable;
import jakarta.persistence.Embedded;
import jakarta.persistence.Entity;
import jakarta.persistence.EntityManager;
import jakarta.persistence.EntityManagerFactory;
import jakarta.persistence.EnumType;
import jakarta.persistence.Enumerated;
import jakarta.persistence.Id;
import jakarta.persistence.ManyToOne;
import jakarta.persistence.OneToMany;
import jakarta.persistence.Table;
import jakarta.persistence.Version;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import javax.sql.DataSource;
import org.hibernate.Session;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestInstance;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.TransactionAwareDataSourceProxy;
import org.springframework.orm.jpa.EntityManagerHolder;
import org.springframework.orm.jpa.JpaTransactionManager;
import org.springframework.orm.jpa.LocalContainerEntityManagerFactoryBean;
import org.springframework.orm.jpa.SharedEntityManagerCreator;
import org.springframework.orm.jpa.persistenceunit.PersistenceManagedTypes;
import org.springframework.orm.jpa.vendor.HibernateJpaVendorAdapter;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

/** A move is plain SQL, and Hibernate flushes every column of an entity that it had loaded before. */
class TransitionsWithJpaTest {

    enum Status {
        CREATED,
        PAID,
        CANCELLED
    }

    @Entity(name = "Parcel")
    @Table(name = "parcel")
    static class Parcel {
        @Id
        Long id;

        String label;
        String note;

        @Enumerated(EnumType.STRING)
        Status status;

        Integer stage;

        @Convert(converter = YesNo.class)
        Boolean paid;

        @Embedded
        Customs customs;

        @ManyToOne
        Parcel outerBox;

        @OneToMany(mappedBy = "outerBox")
        List<Parcel> contents;

        @Version
        long version;
    }

    @Embeddable
    static class Customs {
        @Column(name = "customs_status")
        String status;
    }

    public static class YesNo implements AttributeConverter<Boolean, String> {
        @Override
        public String convertToDatabaseColumn(Boolean paid) {
            return Boolean.TRUE.equals(paid) ? "yes" : "no";
        }

        @Override
        public Boolean convertToEntityAttribute(String column) {
            return "yes".equals(column);
        }
    }

    @TestInstance(TestInstance.Lifecycle.PER_CLASS)
    abstract static class OnAnyDatabase {

        private HikariDataSource pool;
        private EntityManagerFactory factory;
        private EntityManager entities;
        private TransactionTemplate transaction;
        private JdbcTemplate jdbc;

        abstract String newDatabase();

        @BeforeAll
        void open() {
            pool = newPool();
            LocalContainerEntityManagerFactoryBean unit = new LocalContainerEntityManagerFactoryBean();
            unit.setDataSource(pool);
            unit.setJpaVendorAdapter(new HibernateJpaVendorAdapter());
            unit.setManagedTypes(PersistenceManagedTypes.of(Parcel.class.getName(), Customs.class.getName()));
            unit.setJpaPropertyMap(Map.of("hibernate.hbm2ddl.auto", "create-only"));
            unit.afterPropertiesSet();
            factory = unit.getObject();
            entities = SharedEntityManagerCreator.createSharedEntityManager(factory);
            transaction = new TransactionTemplate(new JpaTransactionManager(factory));
            jdbc = new JdbcTemplate(pool);
            jdbc.execute("ALTER TABLE parcel ADD barcode INT");
        }

        @AfterAll
        void close() {
            factory.close();
            pool.close();
        }

        @BeforeEach
        void insertTwoParcels() {
            jdbc.update("DELETE FROM parcel");
            for (int id = 1; id <= 2; id++) {
                jdbc.update(
                        "INSERT INTO parcel (id, barcode, label, status, stage, paid, customs_status, version)"
                                + " VALUES (?, ?, ?, 'CREATED', 0, 'no', 'CREATED', 0)",
                        id,
                        id,
                        "P" + id);
            }
        }

        @Test
        void theNewStatusSurvivesAFlushOfTheLoadedEntity() {
            transaction.executeWithoutResult(status -> {
                Parcel parcel = edited(1);
                Parcel other = edited(2);

                assertThat(moves(pool, "id", "status").move(1, Status.PAID).applied())
                        .isTrue();

                entities.flush();
                assertThat(column("status")).containsExactly("PAID", "CREATED");
                assertThat(parcel.status).isEqualTo(Status.PAID);
                assertThat(other.status).isEqualTo(Status.CREATED);
            });

            assertThat(column("note")).containsOnly("fragile");
        }

        @Test
        void aMoveDoesNotMakeTheEntityDirty() {
            transaction.executeWithoutResult(status -> {
                entities.find(Parcel.class, 1L);
                moves(pool, "id", "status").move(1L, Status.PAID);
            });

            assertThat(column("version")).containsOnly("0");
        }

        @Test
        void aSessionThatIsOpenInViewIsKeptInStepOutsideATransaction() {
            try (EntityManager view = factory.createEntityManager()) {
                TransactionSynchronizationManager.bindResource(factory, new EntityManagerHolder(view));
                try {
                    edited(1);
                    moves(new TransactionAwareDataSourceProxy(pool), "id", "status")
                            .move(1, Status.PAID);
                    transaction.executeWithoutResult(status -> entities.flush());
                } finally {
                    TransactionSynchronizationManager.unbindResource(factory);
                }
            }

            assertThat(column("status")).containsExactly("PAID", "CREATED");
            assertThat(column("note")).containsExactly("fragile", null);
        }

        @Test
        void aRowMayBeNamedByAnotherColumnAndItsStatusStoredInAnotherForm() {
            transaction.executeWithoutResult(status -> {
                edited(1);
                edited(2);
                moves(pool, "LABEL", "STAGE").storedAs(Status::ordinal).move("P2", Status.PAID);
                moves(pool, "id", "paid")
                        .storedAs(state -> state == Status.PAID ? "yes" : "no")
                        .move(1, Status.PAID);
            });

            assertThat(column("stage")).containsExactly("0", "1");
            assertThat(column("paid")).containsExactly("yes", "no");
        }

        @Test
        void aReadOnlyEntityShowsTheNewStatus() {
            transaction.executeWithoutResult(status -> {
                Parcel parcel = entities.find(Parcel.class, 1L);
                entities.unwrap(Session.class).setReadOnly(parcel, true);

                moves(pool, "id", "status").move(1, Status.PAID);

                assertThat(parcel.status).isEqualTo(Status.PAID);
            });
        }

        @Test
        void theLoserOfARaceDoesNotFlushTheOldStatusOverTheWinners() {
            Transitions<Status> moves = moves(pool, "id", "status");

            transaction.executeWithoutResult(status -> {
                edited(1);
                CompletableFuture.runAsync(() -> moves.move(1, Status.CANCELLED))
                        .join();

                assertThat(moves.move(1, Status.PAID)).isEqualTo(new Move.NotAllowed<>(Status.CANCELLED));
            });

            assertThat(column("status")).containsExactly("CANCELLED", "CREATED");
        }

        @Test
        void aMoveInAnotherDatabaseLeavesTheEntityAlone() {
            try (HikariDataSource archive = newPool()) {
                new JdbcTemplate(archive).execute("CREATE TABLE parcel (id INT, status VARCHAR(20))");
                new JdbcTemplate(archive).update("INSERT INTO parcel VALUES (1, 'CREATED')");

                transaction.executeWithoutResult(status -> {
                    edited(1);
                    assertThat(moves(archive, "id", "status")
                                    .move(1, Status.PAID)
                                    .applied())
                            .isTrue();
                });
            }

            assertThat(column("status")).containsOnly("CREATED");
        }

        @Test
        void aMoveThatTheLoadedEntityCannotFollowIsRefusedBeforeItIsMade() {
            transaction.executeWithoutResult(status -> {
                entities.find(Parcel.class, 1L);

                assertThatIllegalStateException()
                        .isThrownBy(() -> moves(pool, "id", "customs_status").move(1, Status.PAID))
                        .withMessageContainingAll("parcel.customs_status", "attribute customs is not a basic one");
                assertThatIllegalStateException()
                        .isThrownBy(() -> moves(pool, "barcode", "status").move(1, Status.PAID))
                        .withMessageContaining("does not map barcode");
                assertThatIllegalStateException()
                        .isThrownBy(() -> moves(pool, "id", "stage").move(1, Status.PAID))
                        .withMessageContaining("attribute stage cannot hold PAID");
                assertThat(moves(pool, "id", "customs_status")
                                .move(2, Status.PAID)
                                .applied())
                        .isTrue();
            });

            assertThat(column("customs_status")).containsExactly("CREATED", "PAID");
            assertThat(column("status")).containsOnly("CREATED");
        }

        private Parcel edited(long id) {
            Parcel parcel = entities.find(Parcel.class, id);
            parcel.note = "fragile";
            return parcel;
        }

        private List<String> column(String name) {
            return jdbc.queryForList("SELECT " + name + " FROM parcel ORDER BY id", String.class);
        }

        private HikariDataSource newPool() {
            HikariDataSource created = new HikariDataSource();
            created.setJdbcUrl(newDatabase());
            created.setUsername(Database.USER);
            created.setMaximumPoolSize(3);
            return created;
        }

        private static Transitions<Status> moves(DataSource source, String idColumn, String statusColumn) {
            return Transitions.of(source, "parcel", idColumn, statusColumn, Status.class)
                    .allow(Status.CREATED, Status.PAID)
                    .allow(Status.CREATED, Status.CANCELLED);
        }
    }

    @Nested
    class OnH2 extends OnAnyDatabase {
        @Override
        String newDatabase() {
            return Servers.h2();
        }
    }

    @Nested
    class OnPostgresql extends OnAnyDatabase {
        @Override
        String newDatabase() {
            return Servers.POSTGRESQL.get().create();
        }
    }

    @Nested
    class OnMariaDb extends OnAnyDatabase {
        @Override
        String newDatabase() {
            return Servers.MARIADB.get().create();
        }
    }
}
