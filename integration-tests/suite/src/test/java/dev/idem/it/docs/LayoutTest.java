package dev.idem.it.docs;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;

import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Keeps the arrows of docs/architecture.md true. */
@Tag("once")
class LayoutTest {
    private static final JavaClasses IDEM = new ClassFileImporter()
            .withImportOption(place -> !place.contains("integration-tests") && !place.contains("idem-test"))
            .importPackages("dev.idem");

    @Test
    void theCoreNeedsOnlyTheJdk() {
        String[] core = {"dev.idem", "dev.idem.engine", "dev.idem.internal..", "dev.idem.store"};
        classes()
                .that()
                .resideInAnyPackage(core)
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage(
                        "dev.idem",
                        "dev.idem.engine",
                        "dev.idem.internal..",
                        "dev.idem.store",
                        "java..",
                        "javax.crypto..",
                        "org.jspecify..",
                        "")
                .check(IDEM);
    }

    @Test
    void storesKnowNeitherTheEngineNorTheAdapters() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.idem.jdbc", "dev.idem.redis")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("dev.idem.engine", "dev.idem.internal..", "dev.idem.spring..", "dev.idem.boot")
                .check(IDEM);
    }

    @Test
    void adaptersKnowNeitherAStoreNorBoot() {
        noClasses()
                .that()
                .resideInAPackage("dev.idem.spring..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("dev.idem.jdbc", "dev.idem.redis", "org.springframework.boot..")
                .check(IDEM);
    }

    @Test
    void noAdapterImportsAnother() {
        slices().matching("dev.idem.spring..(servlet|webflux|messaging|client)")
                .should()
                .notDependOnEachOther()
                .check(IDEM);
        slices().matching("dev.idem.spring.(**)").should().beFreeOfCycles().check(IDEM);
    }

    @Test
    void theHttpRulesKnowNoServer() {
        noClasses()
                .that()
                .resideInAPackage("dev.idem.spring.internal.http")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage(
                        "jakarta.servlet..",
                        "reactor..",
                        "org.springframework.web.servlet..",
                        "org.springframework.web.reactive..")
                .check(IDEM);
    }
}
