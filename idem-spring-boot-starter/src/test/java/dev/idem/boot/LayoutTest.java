package dev.idem.boot;

import static com.tngtech.archunit.base.DescribedPredicate.describe;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaField;
import com.tngtech.archunit.core.domain.JavaMember;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import com.tngtech.archunit.library.dependencies.SliceAssignment;
import com.tngtech.archunit.library.dependencies.SliceIdentifier;
import dev.idem.Codec;
import dev.idem.Idem;
import dev.idem.IdemException;
import dev.idem.internal.claim.ClaimContext;
import dev.idem.internal.runtime.Observers;
import dev.idem.internal.runtime.Scheduler;
import dev.idem.internal.runtime.Settings;
import dev.idem.spi.Engine;
import dev.idem.spi.Framework;
import dev.idem.spi.Observer;
import dev.idem.spi.transaction.Transactions;
import dev.idem.spring.internal.caller.Callers;
import dev.idem.store.Store;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Keeps the rules of docs/architecture.md true. It is in this module because this one sees all the others. */
class LayoutTest {
    private static final JavaClasses IDEM = new ClassFileImporter()
            .withImportOption(ImportOption.Predefined.DO_NOT_INCLUDE_TESTS)
            .importPackages("dev.idem");

    private static final String[] CORE = {"dev.idem", "dev.idem.store", "dev.idem.spi..", "dev.idem.internal.."};

    /** These call the engine, while the engine uses the other types of {@code dev.idem}. The API fixes both names. */
    private static final Set<String> ENTRY_POINTS = Set.of(
            "dev.idem.Idem",
            "dev.idem.Guard",
            "dev.idem.Locking",
            "dev.idem.Attempt",
            "dev.idem.Steps",
            "dev.idem.Backlog",
            "dev.idem.UnfinishedOperation",
            "dev.idem.HeldLock",
            "dev.idem.KeyInDoubt");

    /** The long-lived parts that an engine or an adapter is made of. */
    private static final List<Class<?>> COLLABORATORS = List.of(
            Idem.class,
            Engine.class,
            Store.class,
            Codec.class,
            Framework.class,
            Transactions.class,
            Observer.class,
            Observers.class,
            Scheduler.class,
            Settings.class,
            ClaimContext.class,
            Callers.class);

    @Test
    void noPackagesFormACycle() {
        slices().assignedFrom(new SliceAssignment() {
                    @Override
                    public SliceIdentifier getIdentifierOf(JavaClass type) {
                        if (!type.getPackageName().startsWith("dev.idem")) {
                            return SliceIdentifier.ignore();
                        }
                        return SliceIdentifier.of(
                                ENTRY_POINTS.contains(fileOf(type)) ? "entry points" : type.getPackageName());
                    }

                    @Override
                    public String getDescription() {
                        return "packages, with the entry points as one of their own";
                    }
                })
                .should()
                .beFreeOfCycles()
                .check(IDEM);
    }

    @Test
    void noPackageHasMoreThanTwentyFiles() {
        Map<String, Long> files =
                sourceFiles().collect(Collectors.groupingBy(JavaClass::getPackageName, Collectors.counting()));

        assertThat(files).containsKeys("dev.idem.jdbc", "dev.idem.redis", "dev.idem.spring.internal.aop");
        assertThat(files).allSatisfy((name, count) -> assertThat(count).as(name).isLessThanOrEqualTo(20));
    }

    @Test
    void eachPackageIsApiOrSaysThatItIsInternal() {
        assertThat(sourceFiles()
                        .map(JavaClass::getPackageName)
                        .filter(name -> !name.contains(".internal"))
                        .distinct())
                .containsExactlyInAnyOrder(
                        "dev.idem",
                        "dev.idem.store",
                        "dev.idem.spi",
                        "dev.idem.spi.content",
                        "dev.idem.spi.transaction",
                        "dev.idem.jdbc",
                        "dev.idem.redis",
                        "dev.idem.spring",
                        "dev.idem.spring.client",
                        "dev.idem.spring.grpc",
                        "dev.idem.boot");
        assertThat(sourceFiles()
                        .filter(type -> type.getPackageName().equals("dev.idem.boot")
                                && type.getModifiers().contains(JavaModifier.PUBLIC))
                        .map(JavaClass::getSimpleName))
                .containsExactlyInAnyOrder("IdemAutoConfiguration", "IdemProperties");
    }

    @Test
    void theCoreNeedsOnlyTheJdk() {
        classes()
                .that()
                .resideInAnyPackage(CORE)
                .should()
                .onlyDependOnClassesThat()
                .resideInAnyPackage(
                        Stream.concat(Stream.of(CORE), Stream.of("java..", "javax.crypto..", "org.jspecify..", ""))
                                .toArray(String[]::new))
                .check(IDEM);
    }

    @Test
    void adaptersReachTheEngineOnlyThroughTheSpi() {
        noClasses()
                .that()
                .resideInAPackage("dev.idem.spring..")
                .should()
                .dependOnClassesThat(describe(
                        "are the engine's own",
                        type -> isInternalToTheEngine(type) || ENTRY_POINTS.contains(fileOf(type))))
                .check(IDEM);
    }

    @Test
    void theSpiSpeaksNeitherHttpNorSql() {
        assertThat(IDEM.stream()
                        .filter(type -> type.getPackageName().startsWith("dev.idem.spi"))
                        .flatMap(type -> type.getMembers().stream())
                        .map(JavaMember::getFullName))
                .isNotEmpty()
                .noneMatch(name -> name.matches("(?i).*(http|status|sql|4xx).*"));
        noClasses()
                .that()
                .resideInAnyPackage("dev.idem.spi..", "dev.idem.internal..")
                .should()
                .callMethodWhere(describe(
                        "gives an HTTP status",
                        call -> call.getName().equals("status")
                                && call.getTargetOwner().isAssignableTo(IdemException.class)))
                .check(IDEM);
    }

    @Test
    void storesKnowNeitherTheEngineNorTheAdapters() {
        noClasses()
                .that()
                .resideInAnyPackage("dev.idem.store", "dev.idem.jdbc", "dev.idem.redis")
                .should()
                .dependOnClassesThat(describe("are the engine's own", LayoutTest::isInternalToTheEngine))
                .orShould()
                .dependOnClassesThat()
                .resideInAnyPackage("dev.idem.spi..", "dev.idem.spring..", "dev.idem.boot")
                .check(IDEM);
    }

    @Test
    void adaptersKnowNeitherAStoreNorBootNorEachOther() {
        noClasses()
                .that()
                .resideInAPackage("dev.idem.spring..")
                .should()
                .dependOnClassesThat()
                .resideInAnyPackage("dev.idem.jdbc", "dev.idem.redis", "org.springframework.boot..")
                .check(IDEM);
        slices().matching("dev.idem.spring..(servlet|webflux|messaging|client)")
                .should()
                .notDependOnEachOther()
                .check(IDEM);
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

    @Test
    void nothingIsFoundThroughAStaticField() {
        assertThat(fields().filter(field -> has(field, JavaModifier.STATIC) && !isThreadLocal(field))
                        .filter(field -> !has(field, JavaModifier.FINAL) || holdsCollaborator(field))
                        .map(JavaField::getFullName))
                // A random number that is drawn anew each millisecond, and two constants that stand for "none".
                .containsExactlyInAnyOrder(
                        "dev.idem.internal.runtime.OwnerIds.salt",
                        "dev.idem.spi.Framework.NONE",
                        "dev.idem.spi.transaction.Transactions.NONE");
        noClasses()
                .should()
                .dependOnClassesThat()
                .belongToAnyOf(ServiceLoader.class)
                .check(IDEM);
    }

    @Test
    void eachThreadLocalIsInTheArchitecturePage() throws IOException {
        String page = Files.readString(Path.of("../docs/architecture.md"));
        String section = page.substring(page.indexOf("## Thread-locals"));

        assertThat(fields().filter(LayoutTest::isThreadLocal))
                .isNotEmpty()
                .allSatisfy(field ->
                        assertThat(section).contains("| `" + field.getOwner().getSimpleName() + "` |"));
    }

    @Test
    void eachClassThatTheArchitecturePageNamesExists() throws IOException {
        List<String> classes = sourceFiles().map(JavaClass::getSimpleName).toList();

        assertThat(Pattern.compile("`([A-Z][a-z]\\w+)[`.]")
                        .matcher(Files.readString(Path.of("../docs/architecture.md")))
                        .results()
                        .map(match -> match.group(1))
                        .filter(name -> !classes.contains(name)))
                .containsOnly("Mono", "LayoutTest");
    }

    @Test
    void noCollaboratorIsSetAfterConstruction() {
        assertThat(fields().filter(field -> holdsCollaborator(field) && !has(field, JavaModifier.FINAL))
                        .map(field -> field.getOwner().getName()))
                .containsOnly("dev.idem.Idem$Builder");
    }

    @Test
    void onlyClassesThatExplainWhyReachIntoPrivatePartsAndNoneWalksTheStack() {
        assertThat(IDEM.stream()
                        .filter(
                                type -> type.getCodeUnitCallsFromSelf().stream()
                                        .anyMatch(
                                                call -> call.getTarget()
                                                        .getFullName()
                                                        .matches(
                                                                ".*(DirectFieldAccessor|[sS]etAccessible|makeAccessible|StackWalker|getStackTrace).*")))
                        .map(JavaClass::getSimpleName))
                .containsExactlyInAnyOrder(
                        "ReactiveHandlerAdapter",
                        "RabbitHook",
                        "DynamicDataSourceTransactions",
                        "ListenerContainer",
                        "StreamBindings",
                        "JmsDelivery",
                        "Recovery",
                        "BackgroundInvocation",
                        "Types",
                        "Getters",
                        "Layers");
    }

    private static Stream<JavaClass> sourceFiles() {
        return IDEM.stream()
                .filter(type -> type.isTopLevelClass() && !type.getSimpleName().equals("package-info"));
    }

    private static Stream<JavaField> fields() {
        return IDEM.stream()
                .flatMap(type -> type.getFields().stream())
                .filter(field -> !has(field, JavaModifier.SYNTHETIC));
    }

    private static String fileOf(JavaClass type) {
        return type.getName().replaceFirst("\\$.*", "");
    }

    private static boolean isInternalToTheEngine(JavaClass type) {
        return type.getPackageName().startsWith("dev.idem.internal")
                && !type.getPackageName().equals("dev.idem.internal.support");
    }

    /** Also looks into generic types, such as a supplier of a collaborator. */
    private static boolean holdsCollaborator(JavaField field) {
        return field.getAllInvolvedRawTypes().stream()
                .anyMatch(type -> COLLABORATORS.stream().anyMatch(type::isAssignableTo));
    }

    private static boolean isThreadLocal(JavaField field) {
        return field.getRawType().isAssignableTo(ThreadLocal.class);
    }

    private static boolean has(JavaField field, JavaModifier modifier) {
        return field.getModifiers().contains(modifier);
    }
}
