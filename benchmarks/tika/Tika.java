import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.tika.config.TikaConfig;
import org.apache.tika.extractor.EmbeddedDocumentExtractor;
import org.apache.tika.io.TikaInputStream;
import org.apache.tika.metadata.*;
import org.apache.tika.parser.*;
import org.apache.tika.parser.pdf.*;
import org.apache.tika.sax.*;
import org.xml.sax.ContentHandler;

/** Serves requests, one JSON array per line: ["parse", CONFIG, FILE] or ["extract", DIRECTORY, OUTPUT]. */
public class Tika {
    public static void main(String[] arguments) throws Exception {
        var json = new ObjectMapper();
        var responses = new PrintStream(System.out, true, StandardCharsets.UTF_8);
        System.setOut(System.err);
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = requests.readLine()) != null; ) {
            String[] request = json.readValue(line, String[].class);
            Path first = Path.of(request[1]), second = Path.of(request[2]);
            responses.println(json.writeValueAsString(request[0].equals("parse") ? parse(first, second) : extract(first, second)));
        }
    }

    /** Returns the metadata and XHTML of the file and its embedded files, and the exception, if any. */
    static Map<String, Object> parse(Path config, Path file) {
        var factory = new BasicContentHandlerFactory(BasicContentHandlerFactory.HANDLER_TYPE.XML, -1);
        var handler = new RecursiveParserWrapperHandler(factory);
        String error = "";
        try (var stream = TikaInputStream.get(file)) {
            var parser = new RecursiveParserWrapper(new AutoDetectParser(new TikaConfig(config)));
            parser.parse(stream, handler, new Metadata(), new ParseContext());
        } catch (Exception exception) {
            error = exception.toString();
        }
        var documents = new ArrayList<Map<String, String[]>>();
        for (Metadata metadata : handler.getMetadataList()) {
            var values = new TreeMap<String, String[]>();
            for (String name : metadata.names()) values.put(name, metadata.getValues(name));
            documents.add(values);
        }
        return Map.of("documents", documents, "error", error);
    }

    /** Writes the text and the distinct images of every PDF under the directory, largest first, on all cores. */
    static Map<String, Object> extract(Path directory, Path output) throws Exception {
        Files.createDirectories(output);
        AtomicInteger pages = new AtomicInteger(), images = new AtomicInteger(), failed = new AtomicInteger();
        var tasks = new ArrayList<Callable<Void>>();
        try (var walk = Files.walk(directory)) {
            var files = walk.filter(file -> file.toString().endsWith(".pdf"));
            for (Path file : files.sorted(Comparator.comparingLong(path -> -path.toFile().length())).toList()) {
                Path stem = output.resolve(String.valueOf(tasks.size()));
                tasks.add(() -> {
                    try {
                        pages.addAndGet(extractFile(file, stem, images));
                    } catch (Exception exception) {
                        failed.incrementAndGet();
                    }
                    return null;
                });
            }
        }
        var pool = Executors.newFixedThreadPool(Runtime.getRuntime().availableProcessors());
        for (var future : pool.invokeAll(tasks)) future.get();
        pool.shutdown();
        return Map.of("pages", pages, "images", images, "failed", failed);
    }

    static int extractFile(Path file, Path stem, AtomicInteger images) throws Exception {
        var config = new PDFParserConfig();
        config.setExtractInlineImages(true);
        config.setOcrStrategy(PDFParserConfig.OCR_STRATEGY.NO_OCR);
        var context = new ParseContext();
        context.set(PDFParserConfig.class, config);
        var metadata = new Metadata();
        try (var stream = TikaInputStream.get(file);
                var text = new BufferedWriter(new FileWriter(stem + ".txt", StandardCharsets.UTF_8));
                var imageOutput = Files.newOutputStream(Path.of(stem + ".images"))) {
            // Images are only stored, as in the other peers: by default Tika would also parse each.
            context.set(EmbeddedDocumentExtractor.class, new EmbeddedDocumentExtractor() {
                public boolean shouldParseEmbedded(Metadata embedded) {
                    return "INLINE".equals(embedded.get(TikaCoreProperties.EMBEDDED_RESOURCE_TYPE));
                }

                public void parseEmbedded(InputStream image, ContentHandler handler, Metadata embedded, boolean html)
                        throws IOException {
                    image.transferTo(imageOutput);
                    images.incrementAndGet();
                }
            });
            new PDFParser().parse(stream, new BodyContentHandler(text), metadata, context);
        }
        return metadata.getInt(PagedText.N_PAGES);
    }
}
