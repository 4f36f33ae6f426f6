//! Maven projects, and those that bring native code through JavaCPP or ND4J.

use super::outline::Outline;
use super::survey::{Survey, captures, matches};

/// Each with the year by which the plugins of most builds ran on it.
const LONG_TERM_JAVAS: [(u32, i16); 5] = [(8, 0), (11, 2020), (17, 2023), (21, 2025), (25, 2027)];

/// `level` is the release that it is written for, which a parent POM may keep to itself. The newest is then safest.
fn javas(level: Option<u32>, changed: i16) -> Vec<u32> {
    let mut javas: Vec<u32> = LONG_TERM_JAVAS.iter().filter(|java| java.1 <= changed).map(|java| java.0).collect();
    let Some(level) = level else { return javas.split_off(javas.len() - 1) };
    javas.retain(|java| *java >= level);
    javas.truncate(2);
    let next = LONG_TERM_JAVAS.iter().map(|java| java.0).find(|java| *java >= level);
    javas.extend(javas.is_empty().then_some(next.unwrap_or(level)));
    javas
}

pub fn outline(survey: &Survey) -> Outline {
    let poms = survey.scripts(|path| path.ends_with("pom.xml"));
    let is_native = matches(r"org\.(bytedeco|nd4j|deeplearning4j)", &poms);
    let mut outline = Outline::of(if is_native { "a Maven project with JavaCPP" } else { "a Maven project" });
    let levels =
        captures(r"<(?:maven\.compiler\.)?(?:release|source|target|java\.version)>\s*(?:1\.)?(\d+)\s*<", &poms);
    let level = levels.iter().filter_map(|level| level.parse().ok()).max();
    let javas = javas(level, survey.last_changed().year());
    outline.vary(
        "These suit the project's language level, and were in common use when it last changed.",
        "java",
        &Vec::from_iter(javas.iter().map(u32::to_string)),
    );
    if matches(r"(?s)<plugin>\s*<groupId>org\.bytedeco</groupId>\s*<artifactId>javacpp<", &poms) {
        outline.set("compiler", "distro");
    }
    outline.table("[caches]\nmaven = \"~/.m2\"");
    let (platform, why) = match is_native {
        true => (
            " -Djavacpp.platform=linux-x86_64",
            "JavaCPP would otherwise download the native libraries of every platform.",
        ),
        false => ("", ""),
    };
    let maven = format!("mvn --batch-mode --no-transfer-progress{platform}");
    if poms.contains("nd4j-cuda") && !poms.contains("nd4j-native") {
        outline.notes.push(
            "ND4J's CUDA backend is the only one, so the tests run only where there is a GPU. A profile with \
             nd4j-native would let them run everywhere."
                .to_owned(),
        );
        outline.step(why, "build", &format!("{maven} -DskipTests package"), "network = true");
        outline.step("", "test", &format!("{maven} test"), "network = true\ngpu = true");
    } else {
        // What follows the tests is mostly the making of a release, unless modules or further tests need the jars.
        let goal = if matches(r"<module>[\w./-]+</module>|maven-failsafe-plugin", &poms) {
            "-Dgpg.skip verify"
        } else {
            "test"
        };
        outline.step(why, "build", &format!("{maven} {goal}"), "network = true");
    }
    outline
}

#[cfg(test)]
#[test]
fn javas_follow_the_projects_level_and_age() {
    assert_eq!(javas(None, 2022), [11]);
    assert_eq!(javas(None, 2026), [21]);
    assert_eq!(javas(Some(7), 2026), [8, 11]);
    assert_eq!(javas(Some(11), 2022), [11]);
    assert_eq!(javas(Some(14), 2021), [17]);
    assert_eq!(javas(Some(26), 2026), [26]);
}
