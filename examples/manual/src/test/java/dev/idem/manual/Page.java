package dev.idem.manual;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** One Markdown file of the manual. */
public record Page(Path file, String text) {

    static final Path ROOT = Path.of("../..").toAbsolutePath().normalize();

    private static final Pattern BLOCK = Pattern.compile("(?ms)^ *```(\\w*)\n(.*?)^ *```$");

    public record Block(String language, String code) {}

    /** Reads a page by its path below {@code docs}. */
    public static Page named(String name) {
        return at(ROOT.resolve("docs").resolve(name));
    }

    static Page at(Path file) {
        try {
            return new Page(file, Files.readString(file));
        } catch (IOException unreadable) {
            throw new UncheckedIOException(unreadable);
        }
    }

    static List<Page> all() throws IOException {
        try (Stream<Path> top = Files.list(ROOT);
                Stream<Path> docs = Files.walk(ROOT.resolve("docs"))) {
            return Stream.concat(top, docs)
                    .filter(file -> file.toString().endsWith(".md"))
                    .sorted()
                    .map(Page::at)
                    .toList();
        }
    }

    boolean isChinese() {
        return toString().contains("zh-CN");
    }

    /** Returns the page of which this one is the translation. */
    Page english() {
        return at(ROOT.resolve(toString().replaceFirst("[./]zh-CN", "")));
    }

    public List<Block> blocks() {
        return BLOCK.matcher(text)
                .results()
                .map(block -> new Block(block.group(1), block.group(2)))
                .toList();
    }

    /** Returns all blocks of one language, as one text. */
    public String code(String language) {
        return blocks().stream()
                .filter(block -> block.language().equals(language))
                .map(Block::code)
                .collect(joining());
    }

    /** Returns the first group of each match outside the code blocks. */
    List<String> find(String pattern) {
        return Pattern.compile(pattern)
                .matcher(BLOCK.matcher(text).replaceAll(""))
                .results()
                .map(match -> match.group(1))
                .toList();
    }

    /** Returns the names that GitHub gives to the headings. */
    Set<String> anchors() {
        return find("(?m)^#+ (.*)").stream()
                .map(heading -> heading.toLowerCase(Locale.ROOT)
                        .replaceAll("[^\\p{L}\\p{N} _-]", "")
                        .replace(' ', '-'))
                .collect(toSet());
    }

    @Override
    public String toString() {
        return ROOT.relativize(file).toString();
    }
}
