import de.l3s.boilerpipe.BoilerpipeFilter;
import de.l3s.boilerpipe.document.TextDocument;
import de.l3s.boilerpipe.sax.BoilerpipeSAXInput;
import java.io.StringReader;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import org.xml.sax.InputSource;

/** Arguments: a directory of pages, a directory for the texts, then chains of static fields joined by commas. */
public class Boilerpipe {
    public static void main(String[] arguments) throws Exception {
        try (DirectoryStream<Path> pages = Files.newDirectoryStream(Path.of(arguments[0]), "*.html")) {
            for (Path page : pages) {
                String html = Files.readString(page);
                for (int chain = 2; chain < arguments.length; chain++) {
                    TextDocument document =
                            new BoilerpipeSAXInput(new InputSource(new StringReader(html))).getTextDocument();
                    for (String name : arguments[chain].split(",")) {
                        int dot = name.lastIndexOf('.');
                        Object filter = Class.forName(name.substring(0, dot)).getField(name.substring(dot + 1)).get(null);
                        ((BoilerpipeFilter) filter).process(document);
                    }
                    Files.writeString(Path.of(arguments[1], (chain - 2) + "-" + page.getFileName()), document.getContent());
                }
            }
        }
    }
}
